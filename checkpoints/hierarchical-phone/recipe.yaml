model:
  name: hierarchical
  detector: block-detector
  localizer:
    recipe:
      epochs: 10
      optimizer: adam
      learning_rate: 0.002
      weight_decay: 0
      validate_every: 1
      balance: true
data: {name: scenes, array: phone, minutes: 120}
