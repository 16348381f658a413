"""How well an array would locate, before it is built."""

from typing import Any

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import blind_spots
from seldzoo.core.errors import UserError
from seldzoo.core.progress import in_parallel
from seldzoo.inference.exported import pretrained
from seldzoo.io.audio import Samples
from seldzoo.scenes import SceneSettings, Simulator, SoundBank
from seldzoo.scoring import EDITIONS
from seldzoo.scoring.scorers import EditionScorer

SHOWN = ("f_score", "doa_error", "localization_recall")


def locating_scores(
    array: Array, bank: SoundBank, settings: SceneSettings, scenes: int
) -> dict[str, Any]:
    """The pretrained locator's figures in simulated scenes, which are the same for every array.

    Directions are not folded, so a source that the array puts on the wrong side is an error.
    """
    if array.channels == 1:
        raise UserError(f"{array} cannot locate anything. Compare arrays of several microphones.")
    model, scorer = pretrained("locator"), EditionScorer(EDITIONS["frames"], ["sound"], "micro")
    simulator = Simulator(array, bank, settings, model.task.sample_rate)

    def counted(index: int) -> Any:
        samples, events = simulator.scene(index)
        audio = Samples(array.as_recorded(samples), simulator.sample_rate)
        found = model.predict(audio, None, array, trust_array=True)
        return scorer.count([events.replace(label="sound")], [found])[0]

    counts = sum(in_parallel(counted, range(scenes), f"Listening with {array}"))
    figures = scorer.overall(counts)  # type: ignore[arg-type]
    return {key: float(figures[key]) for key in SHOWN} | {"blind_spot": blind_spots([array])}
