"""Sources out of a few seconds of a mixture, given where and when each sounds.

Each cell of the spectrogram belongs to a source or to the background. A mixture of complex angular
central Gaussians (Ito, Araki and Nakatani, 2016) says to which. Its covariances start from the
sources' directions, and then learn the room. Its masks steer a multichannel Wiener filter.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from seldzoo.arrays import Array
from seldzoo.core.geometry import sphere_grid

RESPONSE_BINS = 257  # an array's response is smooth, so it is worked out at this many frequencies
LOADING, DIFFUSE_SHARE, PRIOR_CELLS = 0.015, 0.5, 2.0
SILENT_PRIOR, BACKGROUND_PRIOR = 0.02, 0.03
LEARNS_UP_TO_HZ, BAND_HZ = 8000, 100


@dataclass(frozen=True)
class Effort:
    """Longer windows hold more of a room's response, and more rounds learn it better."""

    window_s: float
    rounds: int
    channels: int


CAREFUL, QUICK = Effort(0.256, 3, 8), Effort(0.128, 1, 4)


@lru_cache(maxsize=8)
def _whitening(array: Array, sample_rate: int, most: int) -> tuple[list[int], np.ndarray]:
    """Channel 0 and those that add most to it, and what makes them white in a diffuse field."""
    gains = array.steer(sphere_grid(150), np.linspace(0, sample_rate / 2, RESPONSE_BINS)).T
    diffuse = gains @ gains.conj().mT / gains.shape[2]
    chosen, left = [0], diffuse[1 : RESPONSE_BINS * 6000 // sample_rate].real.mean(0)
    while len(chosen) < min(most, array.channels):
        last = left[chosen[-1]]
        left = left - np.outer(last, last) / (last[chosen[-1]] + 1e-12)
        chosen.append(int(np.argmax(left.diagonal() - np.isin(range(len(left)), chosen))))
    diffuse = diffuse[:, chosen][:, :, chosen]
    power = _mean_power(diffuse)
    loaded = diffuse + LOADING * power.clip(0.01 * power.max()) * np.eye(len(chosen))
    return chosen, np.linalg.inv(np.linalg.cholesky(loaded))


def _mean_power(covariances: np.ndarray) -> np.ndarray:
    return np.einsum("...ii", covariances).real[..., None, None] / covariances.shape[-1] + 1e-30


def _packed(hermitian: np.ndarray) -> np.ndarray:
    """Matrices as real vectors with the same inner products."""
    return (hermitian.real + hermitian.imag).reshape(*hermitian.shape[:-2], -1)


def _outer_products(waves: np.ndarray) -> np.ndarray:
    """Of waves (f, channel, time), packed as (f, pair, time)."""
    real, imag = waves.real, waves.imag
    products = real.copy()[:, :, None] * (real - imag)[:, None]
    products += imag.copy()[:, :, None] * (real + imag)[:, None]
    return products.reshape(len(waves), -1, waves.shape[2])


def _unpacked(packed: np.ndarray) -> np.ndarray:
    size = round(packed.shape[-1] ** 0.5)
    square = packed.reshape(*packed.shape[:-1], size, size) / 2
    return square + square.mT + 1j * (square - square.mT)


def _inverted(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses and log determinants of positive definite matrices (..., n, n).

    Gauss-Jordan on all at once is many times quicker than LAPACK on each small one in turn.
    """
    rows, log_determinants = np.moveaxis(matrices, (-2, -1), (0, 1)).copy(), 0
    for at in range(len(rows)):
        pivot, column = rows[at, at].real.clip(1e-30), rows[:, at].copy()
        rows[:, at], rows[at, at] = 0, 1
        row = rows[at] * (1 / pivot)
        rows -= column[:, None] * row
        rows[at], log_determinants = row, log_determinants + np.log(pivot)
    return np.moveaxis(rows, (0, 1), (-2, -1)), np.asarray(log_determinants)


class SpatialFilter:
    """Separates audio of one array at one rate."""

    def __init__(self, array: Array, sample_rate: int, effort: Effort) -> None:
        self.array, self.sample_rate, self.effort = array, sample_rate, effort
        self.hop = fft.next_fast_len(round(effort.window_s * sample_rate / 2), real=True)
        self._window = np.sin(np.linspace(0, np.pi, 2 * self.hop, False), dtype=np.float32)
        self.channels, self._whitening = _whitening(array, sample_rate, effort.channels)
        self._nearest = np.linspace(0, RESPONSE_BINS - 1, self.hop + 1).round().astype(int)

    def __call__(
        self, audio: np.ndarray, vectors: np.ndarray, active: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        """Each track (track, sample) as channel 0 heard it.

        Args:
            audio: The array's `channels` (channel, sample).
            vectors: The sources' directions (source, xyz).
            active: Whether each sounds (source, frame), in frames that cover the audio evenly.
            members: Which sources (track, source) are places of one track, as it moves.
        """
        hop, length, scale = self.hop, audio.shape[1], np.abs(audio).max() + 1e-20
        padded = np.pad(audio / scale, ((0, 0), (hop, hop + -length % hop)))
        frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop, 1)[:, ::hop]
        cells = fft.rfft(frames * self._window).transpose(2, 0, 1)
        centres = np.arange(cells.shape[2]) * hop * active.shape[1] // length
        sounding = np.maximum(active[:, centres.clip(max=active.shape[1] - 1)], SILENT_PRIOR)
        priors = np.vstack([sounding, np.full(len(centres), BACKGROUND_PRIOR)]).astype(np.float32)
        whitening, expected = self._whitening.astype(np.complex64), self._expected(vectors)
        split, parts = 2 * hop * LEARNS_UP_TO_HZ // self.sample_rate + 1, []
        for bins, rounds in ((slice(split), self.effort.rounds), (slice(split, None), 0)):
            if len(nearest := self._nearest[bins]):
                white = whitening[nearest] @ np.ascontiguousarray(cells[bins])
                outer = _outer_products(white)
                energy = outer[:, None, :: len(self.channels) + 1].sum(2) + 1e-12
                masks = self._masks(outer, energy, expected[nearest], priors, rounds)
                # The whitening is triangular, so channel 0 is only scaled.
                own = _filtered(white, outer, members.astype(np.float32), masks)
                parts.append(own / whitening[nearest, :1, :1].real)
                priors = masks[-len(masks) // 3 :].mean(0) + SILENT_PRIOR
        pieces = fft.irfft(np.concatenate(parts).transpose(1, 2, 0)) * (scale * self._window)
        joined = pieces[:, :-1, hop:] + pieces[:, 1:, :hop]
        return joined.reshape(len(members), -1)[:, :length]

    def _expected(self, vectors: np.ndarray) -> np.ndarray:
        """The whitened covariances (f, source + 1, channel, channel); the background is last."""
        hertz = np.linspace(0, self.sample_rate / 2, RESPONSE_BINS)
        waves = (self._whitening @ self.array.steer(vectors, hertz)[:, self.channels].T).mT
        waves = np.pad(waves, ((0, 0), (0, 1), (0, 0)))[..., None]
        covariances = waves * waves.conj().mT + DIFFUSE_SHARE * np.eye(len(self.channels))
        return (covariances / _mean_power(covariances)).astype(np.complex64)

    def _masks(
        self,
        outer: np.ndarray,
        energy: np.ndarray,
        expected: np.ndarray,
        active: np.ndarray,
        rounds: int,
    ) -> np.ndarray:
        """Each cell's owner (f, source + 1, time), from packed outer products (f, pair, time)."""
        channels, covariances, priors = expected.shape[-1], expected, active
        loudness = (energy / energy.mean(2, keepdims=True)) ** 0.3
        bands = np.arange(len(outer)) * self.sample_rate // (2 * self.hop * BAND_HZ)
        starts = np.flatnonzero(np.diff(bands)) + 1
        for turn in range(rounds + 1):
            inverses, log_determinants = _inverted(covariances)
            distances = np.maximum(np.ascontiguousarray(_packed(inverses)) @ outer, 1e-3 * energy)
            misfit = channels * np.log(distances) + log_determinants[..., None]
            # Neighbouring bins vote too, and the whole is softened, as cells are not independent.
            misfit[1:-1] = 0.6 * misfit[1:-1] + 0.2 * (misfit[2:] + misfit[:-2])
            masks = np.exp(misfit.min(1, keepdims=True) - misfit) * priors
            masks /= masks.sum(1, keepdims=True)
            if turn == rounds:
                break
            heard = _unpacked((masks / distances) @ outer.mT)
            counts = masks.sum(2)[..., None, None]
            covariances = heard * (counts / _mean_power(heard)) + PRIOR_CELLS * expected
            covariances /= counts + PRIOR_CELLS
            # What a source holds of a band in a frame, it is likely to hold of each bin there.
            held = np.stack([each.sum(0) for each in np.split(masks * loudness, starts)])
            held = uniform_filter1d(held, 3, 0).clip(0) + 0.3 * held.mean(0)
            priors = ((held / held.sum(1, keepdims=True) + 0.01) * active)[bands]
        return masks


def _filtered(
    white: np.ndarray, outer: np.ndarray, members: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """The first white channel's share (f, track, time) of each track."""
    # Most of the background is the sources' own reverberation.
    masks = masks[:, :-1] / (masks[:, :-1].sum(1, keepdims=True) + 0.2 * masks[:, -1:] + 1e-9)
    masks = members @ masks if len(members) < masks.shape[1] else masks[:, members.argmax(1)]
    own = _unpacked((masks + 1e-4) @ outer.mT).astype(complex)
    total = own.sum(1)
    total += (1e-4 * _mean_power(total) + 1e-12) * np.eye(total.shape[-1])
    filters = own[:, :, 0] @ _inverted(total)[0]
    return filters.astype(np.complex64) @ white * np.sqrt(np.sqrt(masks))
