# SELD-TCN's network and features, on a budget for a CPU. Add --data.root.
# For SELDnet, change the name and remove the line of the backbone.
model:
  name: seld-tcn
  features: {log: true}
  backbone: {dropout: 0.25}
  head: {direction_weight: 5}
  recipe:
    chunk_s: 4
    batch_size: 8
    optimizer: muon
    learning_rate: 0.005
    weight_decay: 0.05
    schedule: one-cycle
    clip_norm: 1
    speed: 0.25
    equalise: 0.3
    masks: 1
    validate_every: 6
    patience: null
data: {name: tut2018}
trainer: {max_steps: 6480}
