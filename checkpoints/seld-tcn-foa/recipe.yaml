model:
  name: seld-tcn
  features: intensity
  backbone: {pools: [[5, 4], [1, 4], [1, 2]], dropout: 0.1}
  head: {rectified: true, masked: true, direction_weight: 6}
  threshold: 0.35
  recipe:
    epochs: 16
    chunk_s: 5
    optimizer: adamw
    learning_rate: 0.002
    weight_decay: 0.05
    schedule: one-cycle
    clip_norm: 1
    band_shift: 2
    equalise: 0.2
    validate_every: 8
data: {name: scenes, array: foa, minutes: 600}
