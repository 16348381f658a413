"""Contracts of arrays, data, metrics and taggers."""

import itertools

import numpy as np

from seldzoo.arrays import Array, load_array
from seldzoo.arrays.microphones import LARGEST_RADIUS_M
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import SPEED_OF_SOUND, sphere_grid, to_angles
from seldzoo.data import Data
from seldzoo.events import Events
from seldzoo.inference import Tagger
from seldzoo.io.splits import SPLITS
from seldzoo.metrics import EventMetric
from seldzoo.task import Task
from seldzoo.testing.contract import require, require_kind


def _unchecked(kind: str, spec: config.Tree, base: type) -> str | None:
    """A note if the part cannot be built without options of the user's."""
    _, target, given = config.split(kind, spec, kind)
    require_kind(target, base)
    options = config.options(target).items()
    needed = [
        key for key, option in options if option.default is config.REQUIRED and key not in given
    ]
    return f"only its class and options, since it needs {', '.join(needed)}" if needed else None


def check_array(spec: config.Tree) -> str | None:
    if note := _unchecked("arrays", spec, Array):
        return note
    array, grid, hertz = load_array(spec), sphere_grid(50), np.array([0, 40, 1000, 12000])
    gains = array.response(to_angles(grid), hertz)
    require(
        gains.shape == (len(grid), array.channels, len(hertz)) and np.iscomplexobj(gains),
        f"steer gives {gains.dtype} of the shape {gains.shape}. Return complex (n, channel, f).",
    )
    require(np.isfinite(gains).all(), "The response has NaN or infinity. Check 0 Hz.")
    level = np.sqrt(np.square(np.abs(gains[..., 2])).mean())
    require(0.1 < level < 10, f"The gain at 1 kHz is {level:.2g}. Scale it to about 1.")
    varies = np.ptp(gains[..., 2] / level, axis=0).any()
    require(varies or array.channels == 1, "Make the response depend on direction.")
    if array.positions is not None:
        require(
            array.positions.shape == (array.channels, 3)
            and np.abs(array.positions).max() <= LARGEST_RADIUS_M,
            "Give positions as (channel, xyz) in metres.",
        )
        nearer_s = grid @ (array.positions - array.positions[0]).T / SPEED_OF_SOUND
        earlier_s = np.angle(gains[..., 1] * gains[:, :1, 1].conj()) / (2 * np.pi * hertz[1])
        require(
            (earlier_s * nearer_s).sum() > 0.5 * np.square(nearer_s).sum(),
            "A microphone nearer to the source must hear it earlier, which is a positive phase. "
            "Check the sign of the exponent, and that vectors point towards the source.",
        )
    require(load_array(array.spec) == array, "Take only plain options, so that it can be saved.")
    return None


def check_data(spec: config.Tree) -> str | None:
    if note := _unchecked("data", spec, Data):
        return note
    data = registry.data.create(spec)
    for name in ("array", "classes", "sample_rate"):
        require(hasattr(data, name), f"Set self.{name} in the constructor.")
    splits = {split: data.recordings(split) for split in SPLITS}
    for recording in itertools.chain(*splits.values()):
        recording.array.microphones_of(recording.audio).read(0, 1000)
        for label in set(recording.events.label.tolist()) - set(data.classes):
            require(False, f"{recording.name} has the label {label!r}. Add it to self.classes.")
        require(
            recording.events.end.max(initial=0) <= recording.audio.duration_s + 1,
            f"The labels of {recording.name} end after its audio. Give times in seconds.",
        )
    heard = {
        split: {each.audio.key() for each in recordings} for split, recordings in splits.items()
    }
    for first, second in itertools.combinations(SPLITS, 2):
        require(
            not heard[first] & heard[second],
            f"The same audio is in {first} and {second}. Keep them apart.",
        )
    return None


def check_metric(spec: config.Tree) -> None:
    task = Task(["a", "b"], "foa")
    whole, by_parts = (registry.metrics.create(spec, task=task) for _ in range(2))
    require_kind(type(whole), EventMetric)
    references = [
        Events([0, 1], [2, 3 + at], ["a", "b"], azimuth=[10, 60], elevation=0, distance=1)
        for at in range(3)
    ]
    predictions = [references[0][:1], references[0].replace(azimuth=[20, -60]), Events()]
    whole.update(predictions, references)
    for pair in zip(predictions, references, strict=True):
        by_parts.update(*pair)
    first, second = (
        [value.item() for value in each.compute().values()] for each in (whole, by_parts)
    )
    require(np.isfinite(first).any(), "It gives no figure. Return one from the scorer's overall.")
    require(
        np.allclose(first, second, equal_nan=True),
        "The result depends on batching. Count each recording by itself, in numbers that add up.",
    )


def check_tagger(spec: config.Tree) -> str | None:
    if note := _unchecked("taggers", spec, Tagger):
        return note
    try:
        tagger = registry.taggers.create(spec)
    except UserError as error:
        return f"only its class and options, since {error}"
    require(len(getattr(tagger, "classes", ())), "Set self.classes in the constructor.")
    for seconds in (0.1, 6.3):
        noise = np.random.default_rng(0).uniform(-0.5, 0.5, round(seconds * tagger.sample_rate))
        scores, embeddings = (
            tagger(noise.astype(np.float32)),
            tagger.embed(noise.astype(np.float32)),
        )
        require(
            scores.ndim == 2 and len(scores) and scores.shape[1] == len(tagger.classes),
            f"{seconds} s give scores of the shape {scores.shape}. Return (step, class).",
        )
        require(0 <= scores.min() <= scores.max() <= 1, "Keep scores within 0 to 1.")
        require(embeddings.ndim == 2 and np.isfinite(embeddings).all(), "Embed as (step, n).")
        require(
            not tagger.is_exclusive or np.allclose(scores.sum(1), 1, atol=1e-3),
            "Its scores do not add up to 1. Set is_exclusive to False.",
        )
    return None
