# The hierarchical paper's own form: both stages hear single blocks, and stage two has its features.
model:
  name: hierarchical
  detector: block-detector
  localizer:
    features: {by_band: false}
    recipe:
      epochs: 10
      optimizer: adam
      learning_rate: 0.002
      weight_decay: 0
      validate_every: 1
      balance: true
