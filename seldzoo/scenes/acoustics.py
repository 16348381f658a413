"""From a source in a place to the signals of an array."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from seldzoo.arrays import Array
from seldzoo.arrays.base import free_field
from seldzoo.core.geometry import SPEED_OF_SOUND, sphere_grid
from seldzoo.scenes.rooms import Place, Room

GRID = sphere_grid(800)  # reflections arrive from the nearest of these, some 5 degrees off at worst
BANDS_HZ = np.array([250.0, 1000.0, 3000.0, 9000.0])
TAIL_POOL_S = 3.5
DIRECT_STEP_S, REFLECTIONS_STEP_S = 0.05, 0.5  # how often a moving source's paths are renewed


@dataclass(frozen=True)
class Hearing:
    """How the direct sound departs from a plane wave on the ideal array."""

    offsets_m: np.ndarray | None = None  # of the microphones (channel, xyz)
    direct_gain: float = 1.0
    near_field: bool = False


class Acoustics:
    """An array at a sample rate, with what can be worked out once for all scenes.

    Responses are float32 (channel, tap). The direct sound passes the array's origin at tap
    `latency`, with amplitude 1 from 1 m away.
    """

    def __init__(self, array: Array, sample_rate: int) -> None:
        self.array, self.sample_rate = array, sample_rate
        self.latency = 8 * int(array.reach_s * sample_rate / 8 + 4)
        self.taps = 2 * self.latency
        self.frequencies_hz = fft.rfftfreq(self.taps, 1 / sample_rate)
        # Fractional delays ring for ever unless the response fades before the Nyquist frequency.
        fade = np.sin(np.pi / 2 * ((1 - self.frequencies_hz / (sample_rate / 2)) / 0.12).clip(0, 1))
        self._shaping = fade**2 * (-1.0) ** np.arange(len(fade))
        self._grid_responses = self.plane_waves(GRID)
        self._block = max(1024, 4 * self.taps)
        self._diffusing = self._mixing(self._diffuse_root())
        self._tail_pool = self._band_noise()

    def _to_taps(self, gains: np.ndarray) -> np.ndarray:
        return fft.irfft((gains * self._shaping).astype(np.complex64))

    def _diffuse_root(self) -> np.ndarray:
        """Filters (channel, channel, tap) that make independent noises a diffuse field."""
        gains = self.array.steer(sphere_grid(900), self.frequencies_hz).transpose(2, 1, 0)
        values, axes = np.linalg.eigh(gains @ gains.conj().mT / gains.shape[2])
        # This root of the covariance varies as smoothly with frequency as the covariance does.
        roots = (axes * values.clip(1e-12)[:, None] ** 0.5) @ axes.conj().mT
        return self._to_taps(roots.transpose(1, 2, 0))

    def _mixing(self, filters: np.ndarray) -> np.ndarray:
        """Filters (channel, input, tap) as spectra (f, channel, input)."""
        return np.ascontiguousarray(fft.rfft(filters, self._block).transpose(2, 0, 1))

    def plane_waves(self, vectors: np.ndarray) -> np.ndarray:
        """Responses (n, channel, tap)."""
        return self._to_taps(self.array.steer(vectors, self.frequencies_hz))

    def direct_sound(self, points_m: np.ndarray, how: Hearing) -> np.ndarray:
        """Responses (n, channel, tap) to sources at `points_m` (n, xyz), without reflections."""
        distances_m = np.linalg.norm(points_m, axis=1, keepdims=True)
        vectors, positions = points_m / distances_m, self.array.positions
        gains = self.array.steer(vectors, self.frequencies_hz) * (
            how.direct_gain / distances_m[..., None]
        )
        if how.offsets_m is not None:
            gains *= free_field(vectors, how.offsets_m, self.frequencies_hz)
        if how.near_field and positions is not None:  # what a sphere's front adds to a plane's
            paths_m = np.linalg.norm(points_m[:, None] - positions, axis=2).clip(0.05)
            late_s = (paths_m - distances_m + vectors @ positions.T)[..., None] / SPEED_OF_SOUND
            gains *= (distances_m / paths_m)[..., None] * np.exp(
                -2j * np.pi * late_s * self.frequencies_hz
            )
        return self._to_taps(gains)

    def diffuse(
        self,
        sound: np.ndarray,
        length: int,
        rng: np.random.Generator,
        vectors: np.ndarray | None = None,
    ) -> np.ndarray:
        """Shifted copies of one long `sound` (channel, length), from `vectors` or all sides."""
        mixing = self._diffusing
        if vectors is not None:
            mixing = self._mixing(self.plane_waves(vectors).swapaxes(0, 1))
        (channels, inputs), hop = mixing.shape[1:], self._block - self.taps
        blocks, own = length // hop + 2, max(len(sound) // hop, 2 * inputs)
        spectra = fft.rfft(np.resize(sound, (own, hop)).astype(np.float32), self._block).T
        shifts = rng.integers(own) + rng.permutation(inputs) * own // inputs
        copies = np.ascontiguousarray(spectra).take((shifts[:, None] + np.arange(blocks)) % own, 1)
        pieces = fft.irfft((mixing @ copies).transpose(1, 2, 0))
        pieces[:, 1:, : self.taps] += pieces[:, :-1, hop:]
        return pieces[:, 1:, :hop].reshape(channels, -1)[:, :length]

    def _band_noise(self) -> np.ndarray:
        """Diffuse white noise (band, channel, sample), in overlapping bands that sum to it."""
        rng = np.random.default_rng(0)
        length = fft.next_fast_len(int(TAIL_POOL_S * self.sample_rate), real=True)
        white = rng.standard_normal((length + self._block) * self.array.channels, np.float32)
        spectrum = fft.rfft(self.diffuse(white, length, rng))
        octaves = np.log2(fft.rfftfreq(length, 1 / self.sample_rate).clip(1))
        shares = [np.interp(octaves, np.log2(BANDS_HZ), row) for row in np.eye(len(BANDS_HZ))]
        return np.stack(
            [fft.irfft(spectrum * share.astype(np.float32), length) for share in shares]
        )

    def reflections(self, place: Place, source_m: np.ndarray) -> tuple[np.ndarray, float]:
        """The response of the early reflections, and the metres that the last one travels."""
        images, gains = place.reflections(source_m)
        paths_m = np.linalg.norm(images, axis=1)
        extra_s = (paths_m - np.linalg.norm(source_m)).clip(0) / SPEED_OF_SOUND
        delays = (extra_s * self.sample_rate).round().astype(int)
        arrivals = self._grid_responses[(images @ GRID.T).argmax(1)]
        arrivals *= (gains / paths_m)[:, None, None].astype(np.float32)
        length = fft.next_fast_len(delays.max() + 2 * self.taps, real=True)
        response = np.zeros((self.array.channels, length), np.float32)
        for delay, arrival in zip(delays.tolist(), arrivals, strict=True):
            response[:, delay : delay + self.taps] += arrival
        if isinstance(place, Room) and place.damping:
            rates = place.decay_rates(fft.rfftfreq(length, 1 / self.sample_rate))
            travel_s = np.average(paths_m, weights=(gains / paths_m) ** 2) / SPEED_OF_SOUND
            colour = np.exp((place.decay_rates(np.array(1000.0)) - rates) * travel_s)
            response = fft.irfft(fft.rfft(response) * colour.astype(np.float32), length)
        return response, float(paths_m.max())

    def tail(
        self, place: Place, distance_m: float, onset_m: float, rng: np.random.Generator
    ) -> np.ndarray:
        """The response of all reflections that travel more than `onset_m`."""
        if not isinstance(place, Room):
            return np.zeros((self.array.channels, 1), np.float32)
        first = self.latency + round((onset_m - distance_m) / SPEED_OF_SOUND * self.sample_rate)
        length = min(int(place.rt60_s * self.sample_rate), self._tail_pool.shape[2] - 1)
        time_s = onset_m / SPEED_OF_SOUND + np.arange(length, dtype=np.float32) / self.sample_rate
        envelopes = np.exp(-place.decay_rates(BANDS_HZ).astype(np.float32)[:, None] * time_s)
        envelopes *= (place.tail_power / self.sample_rate) ** 0.5
        start = rng.integers(self._tail_pool.shape[2] - length)
        response = np.zeros((self.array.channels, first + length), np.float32)
        noise = self._tail_pool[:, :, start : start + length]
        np.einsum("bct,bt->ct", noise, envelopes, out=response[:, first:])
        return response

    def response(
        self,
        place: Place,
        source_m: np.ndarray,
        rng: np.random.Generator,
        how: Hearing = Hearing(),
    ) -> np.ndarray:
        """The whole response to a source that stands at `source_m` (xyz) from the array."""
        distance_m = float(np.linalg.norm(source_m))
        direct = self.direct_sound(source_m[None], how)[0]
        early, onset_m = self.reflections(place, source_m)
        return mix([direct, early, self.tail(place, distance_m, onset_m, rng)])

    def hear(
        self,
        sound: np.ndarray,
        place: Place,
        path_m: np.ndarray,
        rng: np.random.Generator,
        how: Hearing = Hearing(),
    ) -> np.ndarray:
        """The signals (channel, sample) of a `sound` that moves evenly along `path_m` (n, xyz)."""
        if len(path_m) == 1:
            return convolve(sound, self.response(place, path_m[0], rng, how))

        def stations(step_s: float) -> tuple[int, np.ndarray]:
            hop = round(step_s * self.sample_rate)
            progress = np.arange(len(sound) // hop + 2) * hop / len(sound) * (len(path_m) - 1)
            axes = [np.interp(progress, np.arange(len(path_m)), axis) for axis in path_m.T]
            return hop, np.stack(axes, 1)

        hop, points = stations(DIRECT_STEP_S)
        distances_m = np.linalg.norm(points, axis=1, keepdims=True).astype(np.float32)
        parts = [crossfaded(sound, self.direct_sound(points, how), hop)]
        hop, points = stations(REFLECTIONS_STEP_S)
        early, onsets_m = zip(*(self.reflections(place, point) for point in points), strict=True)
        longest = np.zeros_like(max(early, key=np.size))
        parts.append(crossfaded(sound, np.stack([mix([longest, each]) for each in early]), hop))
        tail = self.tail(place, float(distances_m.mean()), float(np.mean(onsets_m)), rng)
        return mix([*parts, convolve(sound, tail)])


def mix(signals: list[np.ndarray]) -> np.ndarray:
    """The sum of signals (channel, sample) of different lengths."""
    *shorter, longest = sorted(signals, key=np.size)
    total = longest.copy()
    for signal in shorter:
        total[:, : signal.shape[1]] += signal
    return total


def convolve(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Full convolution along the last axis; the other axes broadcast."""
    length = sound.shape[-1] + response.shape[-1] - 1
    size = fft.next_fast_len(length, real=True)
    return fft.irfft(fft.rfft(response, size) * fft.rfft(sound, size), size)[..., :length]


def crossfaded(sound: np.ndarray, responses: np.ndarray, hop: int) -> np.ndarray:
    """Filter `sound` by responses (n, channel, tap) that take over from each other every `hop`."""
    padded = np.pad(sound, (hop, len(responses) * hop - len(sound)))
    pieces = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop]
    window = np.sin(np.pi * np.arange(2 * hop, dtype=np.float32) / (2 * hop)) ** 2
    heard = convolve((pieces * window)[:, None], responses)
    total = np.zeros((heard.shape[1], len(heard) * hop + heard.shape[2]), np.float32)
    for index, piece in enumerate(heard):
        total[:, index * hop : index * hop + piece.shape[1]] += piece
    return total[:, hop:]
