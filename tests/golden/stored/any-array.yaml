model:
  name: any-array
  features: {name: beams, shift: 3, equalise: 4.0}
  backbone:
    name: crnn
    stack: 1
    channels: [32, 48, 64, 96]
    kernel: 3
    pools:
    - [1, 2]
    - [1, 2]
    - [1, 2]
    - [1, 2]
    batch_norm: true
    recurrent: lstm
    layers: 1
    hidden: 128
    merge: concatenate
    attention: 0
    dropout: 0.0
  head: {name: steer, tracks: 3, distance: true, reach_s: 1.2, direction_weight: 0.1,
    faint: 0.1, seeds: 8}
  window_s: 15.0
  context_s: 1.0
  test_swaps: false
  recipe:
    epochs: 28
    batch_size: 12
    chunk_s: 8.0
    optimizer: adamw
    learning_rate: 0.004
    tuning_rate: null
    weight_decay: 0.05
    schedule: one-cycle
    clip_norm: 1.0
    monitor: []
    patience: null
    validate_every: 7
    balance: false
    swap: false
    mix: 0.5
    trim: 0.25
    band_shift: 0
    equalise: 0.0
    masks: 0
  threshold: 0.35
  frozen: false
data:
  name: scenes
  array: phone
  sounds: null
  noise: null
  minutes: 0.3
  scene:
    layout: auto
    duration_s: 6.0
    max_sources: 3
    speech_share: 0.25
    same_class_share: 0.1
    crowded_share: 0.0
    moving_share: 0.2
    speed_deg_s: [10.0, 40.0]
    distance_m: [0.6, 4.0]
    elevation_deg: [-45.0, 45.0]
    rt60_s: [0.2, 0.8]
    outdoor_share: 0.2
    snr_db: [0.0, 30.0]
    uneven_noise_share: 0.75
    interferers_per_minute: 1.0
    unlabelled: []
    gain_error_db: 0.3
    position_error_m: 0.0003
  sample_rate: null
  scene_seed: 0
  fresh: false
  metric: null
  extra: []
  fold: null
  degrade:
    noise: null
    snr_db: [0.0, 10.0, 20.0]
    reverberation: []
  workers: null
task: {}
trainer: {max_steps: 1}
checkpoint: null
seed: 0
