model: hierarchical
data: {name: scenes, array: phone, minutes: 120}
