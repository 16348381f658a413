model:
  name: any-array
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
