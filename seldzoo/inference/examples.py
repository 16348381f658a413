"""Classes of the user's own, from examples of each and with no training."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.linalg

from seldzoo.core.errors import UserError
from seldzoo.core.geometry import normalised
from seldzoo.core.progress import track
from seldzoo.events.classes import OTHER, canonical
from seldzoo.inference.tagging import Tagger, levelled, pooled
from seldzoo.io import cache
from seldzoo.io.audio_files import AudioFile, find_audio
from seldzoo.io.files import digest, source_digest, write_bytes
from seldzoo.io.splits import split_named
from seldzoo.scenes.banks import EMBEDDED, Clip, subfolders
from seldzoo.scenes.mono_rooms import in_a_room

EXCERPT_S, VIEWS_A_CLASS, MOST_CLIPS = 4.0, 100, 3000
MOST_EXAMPLES = 9000  # the regression holds a square matrix of them
STEEPNESS, RIDGE, CROWDED_THRESHOLD = 2.2, 0.3, 0.25
# Embeddings (example, n), and how far each is of each class (example, class).
Examples = tuple[np.ndarray, np.ndarray]


def embedding(tagger: Tagger, sound: np.ndarray) -> np.ndarray:
    return pooled(tagger.embed(sound := levelled(sound)), sound)


def _views(tagger: Tagger, clip: Clip, count: int) -> np.ndarray:
    """Embeddings (count, n) of loud moments of a clip: one dry, the rest in rooms and noise."""
    rng, rate, found = np.random.default_rng(int(clip.key, 16)), tagger.sample_rate, []
    for view in range(count):
        sound, length = clip.piece(rng, rate).astype(np.float32), round(EXCERPT_S * rate)
        peak = rng.choice(np.flatnonzero(np.abs(sound) >= 0.5 * np.abs(sound).max()))
        sound = sound[max(0, min(peak - length // 4, len(sound) - length)) :][:length]
        audible = np.flatnonzero(np.abs(sound) >= 0.03 * np.abs(sound).max())
        sound = np.pad(sound[audible[0] : audible[-1] + 1], (rate // 5, rate * 2 // 5))
        if view:
            sound = in_a_room(sound, rate, rng)[: len(sound)]
            sound += rng.normal(0, sound.std() * 10 ** rng.uniform(-2.5, -1), len(sound))
        found.append(embedding(tagger, sound))
    return np.array(found, np.float32)


def _clips(root: Path) -> dict[str, list[Clip]]:
    """By class. Of a sound bank with splits, those for training."""
    if not root.is_dir():
        raise UserError(f"{root}: there is no such folder of examples. Check the path.")
    training = [each for each in subfolders(root) if split_named(each.name) == "train"]
    root = next(filter(subfolders, training), root)
    paths = {folder: find_audio(folder) for folder in subfolders(root)}
    if not paths.keys() - {each for each in paths if canonical(each.name) == OTHER}:
        raise UserError(f"{root}: it has no class folders. Put each clip in {root}/<class>/.")
    if (count := sum(map(len, paths.values()))) > MOST_CLIPS:
        raise UserError(f"{root}: it has {count} clips. Keep {MOST_CLIPS} at most, or use `fit`.")
    spellings, clips = dict[str, str](), dict[str, list[Clip]]()
    for folder, own in paths.items():
        if not own:
            raise UserError(f"{folder}: this class folder is empty. Add clips or remove it.")
        name = spellings.setdefault(canonical(folder.name), folder.name)
        clips.setdefault(name, []).extend(Clip(AudioFile(path)) for path in own)
    for clip in itertools.chain(*clips.values()):
        clip.check_audible()
    return clips


def _clip_examples(tagger: Tagger, clips: dict[str, list[Clip]]) -> Examples:
    jobs = [
        (number, clip, int(np.clip(VIEWS_A_CLASS // len(own), 3, 12)))
        for number, own in enumerate(clips.values())
        for clip in own
    ]
    thinning = min(1, MOST_EXAMPLES / sum(count for *_, count in jobs))
    views = [
        _views(tagger, clip, max(1, int(count * thinning)))
        for _, clip, count in track(jobs, "Listening to the examples", len(jobs))
    ]
    numbers = np.repeat([number for number, *_ in jobs], [*map(len, views)])
    return np.concatenate(views), np.eye(len(clips))[numbers]


def _fitted(tagger: Tagger, examples: Examples) -> dict[str, np.ndarray]:
    """Kernel ridge regression onto the classes, whose scores fall to 0 far from any example."""
    points, wanted = normalised(examples[0].astype(np.float32)), examples[1].astype(np.float32)
    # Unrelated sounds show how far apart this tagger puts things.
    unrelated = (sorted(each.iterdir())[:3] for each in subfolders(EMBEDDED / "sounds/train"))
    others = [_views(tagger, Clip(AudioFile(path)), 2) for path in itertools.chain(*unrelated)]
    steepness = STEEPNESS / max(float(normalised(np.concatenate(others)).var(0).sum()), 1e-3)
    kernel = points @ points.T
    kernel -= 1
    kernel *= steepness
    np.exp(kernel, out=kernel).flat[:: len(kernel) + 1] += RIDGE
    weights = scipy.linalg.solve(kernel.T, wanted, overwrite_a=True, assume_a="pos")
    return {"points": points, "weights": weights, "steepness": np.array(steepness, np.float32)}


class ExampleTagger(Tagger):
    """Scores a sound by how like some examples it is, to the ears of `tagger`.

    Args:
        examples: Makes them, unless they are in the cache.
        key: Differs whenever they would.
    """

    def __init__(
        self, tagger: Tagger, classes: list[str], examples: Callable[[], Examples], key: str
    ) -> None:
        self.tagger, self.classes, self.sample_rate = tagger, classes, tagger.sample_rate
        if not tagger.key:
            self._fit = _fitted(tagger, examples())
            return

        def write(path: Path) -> None:
            write_bytes(path, safetensors.numpy.save(_fitted(tagger, examples())))

        package = Path(__file__).parents[1]
        code = source_digest(package / "inference", package / "scenes", package / "events")
        name = digest(tagger.key, key, code)
        self._fit = safetensors.numpy.load(cache.cached("examples", name, write).read_bytes())

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        heard = normalised(pooled(self.tagger.embed(audio), audio))
        # einsum, because BLAS's threads would fight the runner's for the cores.
        cosines = np.einsum("en,n->e", self._fit["points"], heard.astype(np.float32))
        likeness = np.exp(self._fit["steepness"] * (cosines - 1))
        return np.einsum("e,ec->c", likeness, self._fit["weights"]).clip(0, 1)[None]


def from_clips(tagger: Tagger, folder: Path) -> ExampleTagger:
    """Of the clips in `folder/<class>/`. Those in a folder `other` are to get no name."""
    clips = _clips(folder)
    key = digest([[clip.key for clip in own] for own in clips.values()])
    made = ExampleTagger(tagger, [*clips], partial(_clip_examples, tagger, clips), key)
    # Many classes share a sound's score between them, and leave less of the world unnamed.
    usual = np.interp(len(clips), [10, 50], [tagger.example_threshold, CROWDED_THRESHOLD])
    made.threshold = float(usual)
    return made
