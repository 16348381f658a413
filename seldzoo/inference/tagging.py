"""Taggers say what a mono signal is. A `Namer` turns their scores into one name, or `other`."""

from collections.abc import Mapping, Sequence

import numpy as np

from seldzoo.core.errors import UserError, suggest
from seldzoo.events.classes import OTHER, canonical

UNASKED_PRIOR = 0.05  # how likely a class that was not asked for is, beside one that was
# Of the embedded tagger: its groups, its threshold, and the samples in one of its steps.
GROUPS, THRESHOLD, STEP = {"speech": ("female_speech", "male_speech")}, 0.45, 2048


class Tagger:
    """The base of the entry-point group `seldzoo.taggers`. A subclass defines `__call__`.

    Attributes:
        classes: The names of its scores.
        sample_rate: Of the audio that it takes, in hertz.
        threshold: The score below which a source is `other`.
        example_threshold: The same, when a few classes are named by examples.
        lent_s: How many seconds of evidence a source's other sounds lend to each.
        is_exclusive: Whether its scores add up to 1, as a softmax's do.
        groups: Names that are reported instead of several of its classes.
        key: Differs whenever its embeddings do, so that they can be cached. "" for no cache.
        trained_on: The fingerprints of the labelled recordings that it has its names from.
    """

    classes: Sequence[str]
    sample_rate, threshold, is_exclusive, key = 16000, 0.5, False, ""
    example_threshold, lent_s = 0.55, 0.7
    groups: Mapping[str, Sequence[str]] = {}
    trained_on: frozenset[str] = frozenset()

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        """Scores from 0 to 1 (step, class), in steps that cover the audio (sample,) evenly.

        The audio is float32, peaks at 0.5, and lasts 0.1 to 10 s. Threads may call this at once.
        """
        raise NotImplementedError

    def embed(self, audio: np.ndarray) -> np.ndarray:
        """Vectors (step, n) that are near each other for like sounds, for naming by examples."""
        return np.sqrt(self(audio))


class StepTagger(Tagger):
    """The embedded tagger's network, whatever computes it. A subclass defines `heard`."""

    is_exclusive, example_threshold = True, 0.45

    def __init__(self, classes: Sequence[str], threshold: float) -> None:
        self.classes, self.threshold = classes, threshold
        self.groups = {name: own for name, own in GROUPS.items() if {*own} <= {*classes}}

    def heard(self, steps: np.ndarray) -> Sequence[np.ndarray]:
        """Scores (step, class) and embeddings (step, n) of audio (step, `STEP`)."""
        raise NotImplementedError

    def _output(self, audio: np.ndarray, which: int) -> np.ndarray:
        # Few lengths, since convolutions are planned anew for each.
        steps = np.pad(audio, (0, -len(audio) % (4 * STEP))).reshape(-1, STEP)
        return self.heard(steps)[which][: max(1, round(len(audio) / STEP))]

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        return self._output(audio, 0)

    def embed(self, audio: np.ndarray) -> np.ndarray:
        return self._output(audio, 1)


def levelled(audio: np.ndarray) -> np.ndarray:
    audio = audio - audio.mean()
    return (audio * (0.5 / (np.abs(audio).max() + 1e-20))).astype(np.float32)


def pooled(steps: np.ndarray, audio: np.ndarray) -> np.ndarray:
    """The mean (n,) of values (step, n), in which the audio's loud moments count most."""
    starts = np.linspace(0, len(audio), len(steps), False).astype(int)
    weights = np.add.reduceat(np.square(audio), starts) ** 0.25 + 1e-9
    return np.einsum("s,sn->n", weights / weights.sum(), steps)


class Namer:
    """A tagger, and the names that it may give.

    Args:
        classes: Those to choose from. By default all of the tagger's.
    """

    def __init__(self, tagger: Tagger, classes: Sequence[str] | None = None) -> None:
        own = [*map(str, tagger.classes)]
        grouped = {name for names in tagger.groups.values() for name in names}
        meanings = {name: [name] for name in own} | dict(tagger.groups)
        spellings = {canonical(name): name for name in meanings}
        if classes is None:
            classes = sorted(meanings.keys() - grouped) if grouped else own
        asked = {canonical(name): name for name in classes if canonical(name) != OTHER}
        for name in asked.keys() - spellings.keys():
            raise UserError(
                f"The tagger has no class {asked[name]!r}. {suggest(name, spellings)} "
                "For classes of your own, give --examples."
            )
        self.tagger, self.classes = tagger, (*asked.values(), OTHER)
        self.merge = {
            asked[key]: [each for each in group if canonical(each) not in asked]
            for key in asked
            if (group := tagger.groups.get(spellings[key]))
        }
        members = [self.merge.get(name, [spellings[key]]) for key, name in asked.items()]
        self.members = np.array([np.isin(own, each) for each in members], np.float32)
        self.members = self.members.reshape(len(asked), len(own))

    def evidence(self, audio: np.ndarray) -> np.ndarray:
        """For each of the tagger's classes (class,). Several sounds' evidence may be averaged."""
        scores = np.asarray(self.tagger(audio := levelled(audio)))
        return pooled(np.log(scores + 1e-7) if self.tagger.is_exclusive else scores, audio)

    def scores(self, evidence: np.ndarray) -> np.ndarray:
        """Of each of `classes`, where that of `other` is the threshold."""
        if not self.tagger.is_exclusive:
            return np.append((self.members * evidence).max(1), self.tagger.threshold)
        shares = np.exp(evidence - evidence.max())
        named = self.members @ shares
        total = named.sum() + UNASKED_PRIOR * (shares.sum() - named.sum())
        return np.append(named / total, self.tagger.threshold)

    def name(self, evidence: np.ndarray) -> str:
        return self.classes[self.scores(evidence).argmax()]
