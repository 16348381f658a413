# Stage one hears the whole array, through the features and backbone of swift. So it can tell a source
# from a diffuse background, which sounds much the same in mono.
model:
  name: hierarchical
  detector:
    features: steered
    backbone:
      stack: 5
      channels: [32, 48, 64, 96]
      kernel: 3
      pools: [[1, 2], [1, 2], [1, 2], [1, 2]]
      hidden: 128
    recipe: {band_shift: 0, equalise: 0}  # these features do both themselves
