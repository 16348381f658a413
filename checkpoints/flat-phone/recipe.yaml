model: flat
data: {name: scenes, array: phone, minutes: 120}
