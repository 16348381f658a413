model:
  name: locator
  threshold: 0.35
  recipe: {epochs: 40, validate_every: 4}
data:
  name: random-arrays
  minutes: 240
  fresh: true
  scenes_an_array: 8
  scene:
    duration_s: 16
    layout: surround
    max_sources: 4
    event_s: [0.8, 6]
    looped_share: 0.05
    empty_share: 0.2
    speech_share: 0.2
    crowded_share: 0.25
    moving_share: 0.1
    distance_m: [0.3, 7]
    elevation_deg: [-45, 65]
    level_share: 0.4
    direct_db: [-5, 0]
    near_field: true
    rt60_s: [0.1, 1.6]
    outdoor_share: 0.1
    snr_db: [3, 45]
    fault_share: 0.25
    interferers_per_minute: 0
