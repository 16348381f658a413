model:
  name: swift
  threshold: 0.35
  recipe: {epochs: 14, validate_every: 7}
data: {name: scenes, array: foa, minutes: 600}
