# SELD-TCN in its paper's form, on a budget for a CPU. Add --data.root, and for SELDnet change the name.
model:
  name: seld-tcn
  features: {log: true}
  recipe:
    chunk_s: 4
    batch_size: 8
    optimizer: adamw
    learning_rate: 0.002
    weight_decay: 0.05
    schedule: one-cycle
    clip_norm: 1
    speed: 0.2
    equalise: 0.25
    validate_every: 8
    patience: null
data: {name: tut2018}
trainer: {max_steps: 8330}
