"""How well a geometry explains the delays between microphones, at the onsets of sounds.

At an onset the direct sound has arrived and its reflections have not. So the delays there are
those of a plane wave, if the channels are where the array says.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import fft

from seldzoo.arrays.base import Array, Turned
from seldzoo.arrays.microphones import Microphones
from seldzoo.arrays.symmetry import practical_ambiguity

MOST_MICROPHONES, WIDEST_M = 32, 0.5
TOP_HZ, TOP_HZ_METRES = 6000, 400  # the band ends where the array is about a wavelength wide
DIRECTIONS, LAGS_A_PERIOD, FEWEST_CELLS = 1500, 24, 6
FEWEST_ONSETS = 6
# By how much a rival must fit better. A pair has only one delay, which reflections easily fake.
CLEAR_GAIN, LARGER_GAIN, PAIR_GAIN = 0.05, 0.025, 0.12
SCALES = 2 ** (np.arange(-4, 7) / 6)


@dataclass(frozen=True)
class Wiring:
    """Microphone `m` is really on channel `order[m]`, and the array is `scale` times as large."""

    order: tuple[int, ...]
    inverted: frozenset[int] = frozenset()  # channels
    scale: float = 1.0

    def swapped(self, first: int, second: int) -> "Wiring":
        order = list(self.order)
        order[first], order[second] = order[second], order[first]
        return replace(self, order=tuple(order))

    def neighbours(self) -> Iterator["Wiring"]:
        """Those that differ in one thing."""
        yield from (replace(self, inverted=self.inverted ^ {each}) for each in self.order)
        yield from itertools.starmap(
            self.swapped, itertools.combinations(range(len(self.order)), 2)
        )
        yield from (replace(self, scale=float(scale)) for scale in SCALES if scale != self.scale)


def can_judge(array: Array) -> bool:
    """Whether it has omnidirectional microphones at known places, not too many or too far apart."""
    is_plain = isinstance(array.array if isinstance(array, Turned) else array, Microphones)
    return is_plain and array.channels <= MOST_MICROPHONES and _width_m(array) <= WIDEST_M


def _width_m(array: Array) -> float:
    assert array.positions is not None
    return float(np.linalg.norm(array.positions[:, None] - array.positions, axis=2).max())


@lru_cache(maxsize=4)
def _leads(array: Array, top_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Directions (n, xyz), and by how many seconds each reaches each microphone early (m, n)."""
    grid, hertz = practical_ambiguity(array).distinct(DIRECTIONS), np.linspace(0, top_hz, 9)[1:]
    phases = np.unwrap(np.angle(array.steer(grid, hertz)))
    return grid, (phases @ hertz / (2 * np.pi * hertz @ hertz)).T


class Arrivals:
    """The clearest onsets in runs of frames (channel, probe, frame, sample) of the microphones.

    Attributes:
        phasors: Of each onset (onset, bin, channel), and 0 where a bin does not rise.
        takes: Which of `runs` each is from.
    """

    def __init__(self, array: Array, runs: Sequence[tuple[np.ndarray, int]], most: int) -> None:
        self.array, self.stated = array, Wiring(tuple(range(array.channels)))
        self.top_hz = min(TOP_HZ, TOP_HZ_METRES / _width_m(array), *(0.45 * r for _, r in runs))
        self.hertz = np.linspace(self.top_hz / 6, self.top_hz, 96)
        found = [self._onsets(frames, rate, -(-most // len(runs))) for frames, rate in runs]
        self.phasors = np.concatenate(found)
        self.takes = np.repeat(np.arange(len(runs)), [*map(len, found)])
        self.grid, self.leads_s = _leads(array, self.top_hz)
        self._step_s = 1 / (LAGS_A_PERIOD * self.top_hz)
        self._reach = int(SCALES[-1] * np.ptp(self.leads_s, axis=0).max() / self._step_s) + 1
        self._correlations = self._correlated()

    def _onsets(self, frames: np.ndarray, rate: int, most: int) -> np.ndarray:
        size = frames.shape[3]
        cells = fft.rfft(frames * np.hanning(size).astype(np.float32))
        cells = cells[..., np.rint(self.hertz * size / rate).astype(int)]
        power = (cells.real**2 + cells.imag**2).sum(0)
        floor = np.quantile(power, 0.15, axis=(0, 1)) if power.size else 0
        earlier = np.maximum(power[:, 1:-1], power[:, :-2])
        rises = power[:, 2:] > np.maximum(5 * earlier, 8 * floor)
        # A tone leaks into many bins, which would all vouch for one phase.
        rises &= power[:, 2:] > 1e-4 * power[:, 2:].max(2, keepdims=True)
        counts = rises.sum(2).ravel()
        best = np.argsort(-counts, kind="stable")[:most]
        chosen = np.unravel_index(best[counts[best] >= FEWEST_CELLS], rises.shape[:2])
        heard = np.moveaxis(cells[:, :, 2:], 0, 3)[chosen]
        return heard / (np.abs(heard) + 1e-30) * rises[chosen][..., None]

    def _correlated(self) -> np.ndarray:
        """The cross-correlations (channel, channel, lag, onset), which are 1 at best."""
        lags_s = self._step_s * np.arange(-self._reach, self._reach + 1)
        turns = np.exp(-2j * np.pi * np.outer(lags_s, self.hertz)).astype(np.complex64)
        waves = np.ascontiguousarray(
            (self.phasors / self.cells[:, None, None] ** 0.5).T, np.complex64
        )
        return np.stack([(turns @ (own * waves.conj())).real for own in waves])

    @property
    def cells(self) -> np.ndarray:
        """How many bins each onset has."""
        return np.count_nonzero(self.phasors[..., 0], axis=1).clip(1)

    def __len__(self) -> int:
        return len(self.phasors)

    def powers(self, wiring: Wiring, towards: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How like a plane wave from each direction each onset is (direction, onset), up to 1."""
        steps = wiring.scale * self.leads_s[:, towards] / self._step_s
        total = np.zeros((steps.shape[1], len(self)), np.float32)
        pairs = [*itertools.combinations(enumerate(wiring.order), 2)]
        for (first, own), (second, other) in pairs:
            lags = (steps[first] - steps[second] + self._reach + 0.5).astype(int)
            is_opposed = (own in wiring.inverted) != (other in wiring.inverted)
            combine = np.subtract if is_opposed else np.add
            combine(total, self._correlations[own, other].take(lags, 0), total)
        return total / len(pairs)

    def fits(self, wiring: Wiring, towards: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Of each onset's best direction."""
        return self.powers(wiring, towards).max(0)  # type: ignore[no-any-return]

    def mean(self, values: np.ndarray) -> float:
        """Over onsets, of which the broad ones count most."""
        return float(np.average(values, weights=self.cells))

    def rivals(self, wiring: Wiring) -> dict[Wiring, np.ndarray]:
        """The fits of its neighbours, less its own.

        Among many microphones one fault hardly moves the best directions, so only those are tried.
        """
        powers, is_large = self.powers(wiring), self.array.channels > 8
        towards = np.unique(powers.argmax(0)) if is_large else slice(None)
        return {
            rival: self.fits(rival, towards if rival.scale == wiring.scale else slice(None))
            - powers.max(0)
            for rival in wiring.neighbours()
        }


def misfit(arrivals: Arrivals, channels: Sequence[int]) -> str | None:
    """The likely cause, if another wiring explains the onsets clearly better than the stated one.

    Args:
        channels: What the recording calls each microphone.
    """
    if len(arrivals) < FEWEST_ONSETS:
        return None
    stated, array, clear = arrivals.stated, arrivals.array, {}
    is_solid, is_pair = not len(practical_ambiguity(array).normals), array.channels == 2
    for rival, gains in arrivals.rivals(stated).items():
        # To a flat array, shorter delays are a higher source. Rooms shorten them on any array.
        is_too_close = 0.8 < rival.scale < 1.25 or (rival.scale < 1 and not is_solid)
        if rival.scale != 1 and is_too_close:
            continue
        gain = arrivals.mean(gains)
        error = (arrivals.mean((gains - gain) ** 2) / len(gains)) ** 0.5
        least = PAIR_GAIN if is_pair else LARGER_GAIN if rival.scale > 1 else CLEAR_GAIN
        if gain > max(least, 3 * error):
            clear[rival] = gain
    if not clear:
        return None
    best = max(clear, key=lambda rival: clear[rival] - abs(np.log(rival.scale)) / 10)
    if best.inverted:
        return f"channel {channels[min(best.inverted)]} (counted from 0) has its polarity inverted"
    if best.scale != 1:
        return f"the microphones are about {best.scale:.1f} times as far apart as stated"
    first, second = (channels[at] for at, each in enumerate(best.order) if at != each)
    return f"the channels are in another order, as if {first} and {second} (from 0) were swapped"
