model:
  name: seldnet
  features: intensity
  backbone: {pools: [[5, 4], [1, 4], [1, 2]]}
  head: {rectified: true, masked: true, direction_weight: 25}
  threshold: 0.4
  recipe:
    epochs: 18
    chunk_s: 5
    optimizer: adamw
    learning_rate: 0.003
    weight_decay: 0.05
    schedule: one-cycle
    clip_norm: 1
    band_shift: 2
    equalise: 0.2
    validate_every: 3
data: {name: scenes, array: foa, minutes: 600}
