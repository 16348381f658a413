"""An array known by measured impulse responses, as SOFA files hold them."""

import base64
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from seldzoo.arrays.base import Array
from seldzoo.core import limits
from seldzoo.core.errors import UserError, concerning, import_extra
from seldzoo.core.geometry import SPEED_OF_SOUND, to_angles, to_vectors

BEFORE_PEAK_S, AFTER_PEAK_S = 0.0015, 0.003
MOST_VALUES = 2**28


class Measured(Array):
    """Measured responses from a SOFA file: give the file's path wherever an array is named.

    The responses are part of the spec, so that a checkpoint does not need the file.

    Args:
        directions: Azimuth and elevation of each measurement, in degrees.
        sample_rate: Of the responses.
        taps: Base64 of float16 responses (direction, receiver, tap).
        receivers: How many receivers `taps` holds.
        use: The receivers to keep, counted from 0. All by default.
    """

    def __init__(
        self,
        directions: list[tuple[float, float]],
        sample_rate: float,
        taps: str,
        receivers: int,
        use: list[int] | None = None,
    ) -> None:
        if use and not (len(set(use)) == len(use) > 1 and set(use) <= set(range(receivers))):
            raise UserError(f"use is {use}. Name two or more receivers from 0 to {receivers - 1}.")
        if not 0 < receivers <= limits.CHANNELS:
            raise UserError(f"an array has 1 to {limits.CHANNELS} receivers, not {receivers}.")
        limits.check_sample_rate(sample_rate)
        try:
            responses = np.frombuffer(base64.b64decode(taps), "<f2").astype(np.float32)
            self.taps = responses.reshape(len(directions), receivers, -1)[:, use or slice(None)]
        except ValueError:
            raise UserError("its responses are damaged. Name the SOFA file instead.") from None
        self.vectors = to_vectors(*np.array(directions).T)
        self.channels, self.sample_rate = self.taps.shape[1], sample_rate
        self.times_s = np.arange(self.taps.shape[2]) / sample_rate
        peaks = np.square(np.square(self.taps))
        self.arrivals_s = peaks @ self.times_s / peaks.sum(2).clip(1e-30)
        self.times_s -= self.arrivals_s.mean()
        self.arrivals_s -= self.arrivals_s.mean()
        design = np.column_stack([self.vectors, np.ones(len(self.vectors))])
        self.positions = -SPEED_OF_SOUND * np.linalg.lstsq(design, self.arrivals_s)[0][:3].T

    @property
    def reach_s(self) -> float:
        return float(np.abs(self.times_s).max())

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        cosines = vectors @ self.vectors.T
        nearest = np.argpartition(-cosines, 2, axis=1)[:, :3]
        weights = 1 / (1 + 1e-12 - np.take_along_axis(cosines, nearest, 1).clip(max=1))
        weights /= weights.sum(1, keepdims=True)
        # Delays are interpolated apart from the spectra, or neighbours would comb-filter.
        aligned = _aligned_spectra(self, tuple(frequencies_hz.tolist()))
        gains = np.einsum("nk,nkcf->ncf", weights.astype(np.float32), aligned[nearest])
        arrivals_s = np.einsum("nk,nkc->nc", weights, self.arrivals_s[nearest])
        return gains * np.exp(-2j * np.pi * arrivals_s[..., None] * frequencies_hz)


@lru_cache(maxsize=4)
def _aligned_spectra(array: Measured, frequencies_hz: tuple[float, ...]) -> np.ndarray:
    hertz = np.array(frequencies_hz)
    fourier = np.exp(-2j * np.pi * np.outer(array.times_s, hertz)) * (
        hertz <= array.sample_rate / 2
    )
    spectra = array.taps @ fourier.astype(np.complex64)
    return (spectra * np.exp(2j * np.pi * array.arrivals_s[..., None] * hertz)).astype(np.complex64)


def _points(variable: Any, kind_of: Any, colatitude: bool = False) -> np.ndarray:
    """A SOFA variable as Cartesian rows (n, xyz). The attributes of `kind_of` give its type."""
    rows, kind = variable[:].reshape(-1, 3), str(kind_of.attrs.get("Type", "")).lower()
    if "cartesian" in kind or ("spherical" not in kind and "Listener" in variable.name):
        return rows
    elevation = 90 - rows[:, 1] if colatitude else rows[:, 1]
    if np.abs(elevation).max() > 90.001:
        raise UserError(
            f"it has elevations of up to {np.abs(elevation).max():.0f} degrees, beyond 90, so it "
            "may store colatitude. If so, use an array file with the lines "
            f"`sofa: {Path(variable.file.filename).name}` and `colatitude: true`."
        )
    return to_vectors(rows[:, 0], elevation) * np.where(rows[:, 2:] > 0, rows[:, 2:], 1e-9)


def _seen_by_listener(sofa: Any, colatitude: bool) -> np.ndarray:
    """Azimuth, elevation and distance (n, 3) of each source, from where the array stood."""

    def listener(name: str, kind_of: str, default: list[int]) -> np.ndarray:
        if name not in sofa or not sofa[name][:].any():
            return np.array([default], float)
        return _points(sofa[name], sofa.get(kind_of, sofa[name]))

    offsets = _points(sofa["SourcePosition"], sofa["SourcePosition"], colatitude)
    offsets = offsets - listener("ListenerPosition", "ListenerPosition", [0, 0, 0])
    front = listener("ListenerView", "ListenerView", [1, 0, 0])
    left = np.cross(listener("ListenerUp", "ListenerView", [0, 0, 1]), front)
    if not np.linalg.norm(left, axis=1).all():
        raise UserError("its ListenerView and ListenerUp are parallel. Mend them.")
    axes = (front, left, np.cross(front, left))
    own = np.stack([(offsets * axis).sum(1) / np.linalg.norm(axis, axis=1) for axis in axes], 1)
    return np.column_stack([to_angles(own), np.linalg.norm(own, axis=1)])


def read_sofa(path: Path, colatitude: bool = False) -> dict[str, Any]:
    """The spec of a SOFA file's array: its farthest measurements, trimmed, at unit gain."""
    h5py = import_extra("h5py", "sofa")
    try:
        with h5py.File(path) as sofa:
            if sofa["Data.IR"].size > MOST_VALUES or sofa["Data.IR"].shape[1] > limits.CHANNELS:
                raise UserError(f"{path}: it is too large. Keep fewer or shorter responses.")
            taps = sofa["Data.IR"][:]
            with concerning(path):
                sources = _seen_by_listener(sofa, colatitude)
            rate = float(sofa["Data.SamplingRate"][0])
            delays = sofa["Data.Delay"][:] if "Data.Delay" in sofa else np.zeros(1)
    except (OSError, KeyError):
        raise UserError(
            f"{path}: this is no SOFA file of impulse responses. Check the path."
        ) from None
    if taps.ndim != 3 or len(sources) != len(taps) or len(taps) < 8:
        raise UserError(f"{path}: it must hold responses from eight or more source positions.")
    if np.ptp(delays):
        length = taps.shape[2] + int(np.ptp(delays)) + 1
        shifts = np.exp(-2j * np.pi * (delays - delays.min())[..., None] * np.fft.rfftfreq(length))
        taps = np.fft.irfft(np.fft.rfft(taps, length) * shifts, length)
    far = sources[:, 2] >= 0.9 * sources[:, 2].max()
    peak = np.square(taps[far]).sum((0, 1)).argmax()
    taps = taps[far, :, max(0, peak - int(BEFORE_PEAK_S * rate)) : peak + int(AFTER_PEAK_S * rate)]
    taps = taps / np.sqrt(np.square(taps).sum(2).mean())
    return {
        "name": "measured",
        "directions": sources[far, :2].round(3).tolist(),
        "sample_rate": rate,
        "taps": base64.b64encode(taps.astype("<f2").tobytes()).decode(),
        "receivers": taps.shape[1],
    }
