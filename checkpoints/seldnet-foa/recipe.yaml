model:
  name: seldnet
  backbone: {channels: [32, 64, 64], pools: [[5, 4], [1, 2], [1, 2]]}
  features: steered
  head: {name: steer, tracks: 1, distance: false}
  context_s: 1
  threshold: 0.35
  recipe:
    epochs: 8
    chunk_s: 5
    optimizer: adamw
    learning_rate: 0.003
    weight_decay: 0.05
    schedule: one-cycle
    clip_norm: 1
    mix: 0.25
    validate_every: 8
data: {name: scenes, array: foa, minutes: 360}
