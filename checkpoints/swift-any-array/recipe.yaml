model:
  name: swift
  features: beams
  backbone: {stack: 1}
  head: {seeds: 8, faint: 0.1}
  window_s: 15
  context_s: 1
  threshold: 0.35
  any_array: true
  pool_other: true
  stream_memory_s: 7
  stream_step_share: 0.25
  recipe: {epochs: 28, chunk_s: 8, batch_size: 12, trim: 0.25, validate_every: 7}
task: {sample_rate: 16000, frame_s: 0.1, array: foa}
data:
  name: random-arrays
  minutes: 960
  scene:
    speech_share: 0.2
    crowded_share: 0.15
    moving_share: 0.15
    elevation_deg: [-45, 60]
    snr_db: [3, 35]
    outdoor_share: 0.1
    interferers_per_minute: 0
