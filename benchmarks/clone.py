"""How well the pretrained models locate, on simulated scenes. It needs nothing but a clone.

python benchmarks/clone.py
"""

from common import print_header, print_row

import seldzoo
from seldzoo.scenes import SceneSettings, Simulator, SoundBank

ARRAYS, MODELS, SCENES = (
    ("foa", "tetra", "respeaker-hat"),
    ("locator", "swift-any-array", "srp-phat"),
    12,
)

print_header("Array", *(f"`{name}`" for name in MODELS))
models = [*map(seldzoo.load, MODELS)]
for name in ARRAYS:
    simulator = Simulator(seldzoo.load_array(name), SoundBank(), SceneSettings())
    scenes = [simulator.scene(index, "test") for index in range(SCENES)]
    references, cells = [events.replace(label="sound") for _, events in scenes], []
    for model in models:
        found = [
            model.predict(audio, simulator.sample_rate, name, trust_array=True)
            for audio, _ in scenes
        ]
        scores = seldzoo.score(
            references, [each.replace(label="sound") for each in found], array=name
        )
        cells.append(f"{scores['f_score']:.2f}, {scores['doa_error']:.1f}°")
    print_row(f"`{name}`", *cells)
