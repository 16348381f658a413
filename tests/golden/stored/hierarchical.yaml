model:
  name: hierarchical
  detector:
    name: block-detector
    features: {name: mono-log-mel, bands: 40, frame_s: 0.02}
    backbone:
      name: crnn
      stack: 1
      channels: [16, 32, 64]
      kernel: 5
      pools:
      - [2, 2]
      - [2, 2]
      - [2, 2]
      - [2, 2]
      batch_norm: true
      recurrent: lstm
      layers: 1
      hidden: 146
      merge: concatenate
      attention: 0
      dropout: 0.0
    head: {name: presence, given_class: false}
    window_s: null
    context_s: 0.0
    test_swaps: false
    recipe:
      epochs: 24
      batch_size: 8
      chunk_s: 5.0
      optimizer: adam
      learning_rate: 0.002
      tuning_rate: null
      weight_decay: 0.0
      schedule: one-cycle
      clip_norm: 0.0
      monitor: []
      patience: 25
      validate_every: 1
      balance: false
      swap: false
      mix: 0.4
      trim: 0.0
      band_shift: 3
      equalise: 0.3
      masks: 0
    threshold: 0.5
    frozen: false
  localizer:
    name: block-localizer
    features: {name: pair-differences, pairs: null, bands: 40, frame_s: 0.085, interpolation: 5,
      by_band: true}
    backbone:
      name: crnn
      stack: 1
      channels: [16, 32]
      kernel: 5
      pools:
      - [2, 2]
      - [2, 2]
      - [2, 2]
      - [2, 2]
      batch_norm: true
      recurrent: lstm
      layers: 1
      hidden: 52
      merge: concatenate
      attention: 0
      dropout: 0.0
    head: {name: presence, given_class: true}
    window_s: null
    context_s: 0.0
    test_swaps: false
    recipe:
      epochs: 10
      batch_size: 32
      chunk_s: 1.0
      optimizer: adam
      learning_rate: 0.002
      tuning_rate: null
      weight_decay: 0.0
      schedule: one-cycle
      clip_norm: 0.0
      monitor: []
      patience: 25
      validate_every: 1
      balance: true
      swap: true
      mix: 0.5
      trim: 0.0
      band_shift: 0
      equalise: 0.0
      masks: 0
    threshold: 0.5
    frozen: false
  gate_threshold: null
  block_s: 1.0
  recipe:
    epochs: 20
    batch_size: 8
    chunk_s: 5.0
    optimizer: adam
    learning_rate: 0.001
    tuning_rate: null
    weight_decay: 0.0
    schedule: constant
    clip_norm: 0.0
    monitor: []
    patience: null
    validate_every: 1
    balance: false
    swap: false
    mix: 0.0
    trim: 0.0
    band_shift: 0
    equalise: 0.0
    masks: 0
  threshold: 0.5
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
