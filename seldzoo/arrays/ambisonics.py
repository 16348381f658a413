"""Whether four channels are B-format of the stated kind, judged from the sound alone.

Real microphones have dipoles up to 3 dB stronger than their format says. So a recording is refused
only where another reading explains it much better.
"""

from collections.abc import Callable, Iterator

import numpy as np

# The dipoles' energy over W's, which is the same for a plane wave and for a diffuse field.
ENERGY_RATIOS = {"foa": 1.0, "foa-fuma": 2.0, "foa-n3d": 3.0}
LOW_HZ, MID_HZ = (80, 400), (300, 4000)
QUICK_LOOK, CLOSE_LOOK = 8, 64  # probes


def _spectra(frames: np.ndarray) -> np.ndarray:
    return np.fft.rfft(frames * np.hanning(frames.shape[3]).astype(np.float32))


def _band(spectra: np.ndarray, rate: int, band_hz: tuple[int, int]) -> np.ndarray:
    first, last = (hertz * 2 * (spectra.shape[3] - 1) // rate + 1 for hertz in band_hz)
    return spectra[..., first:last]


def _powers(cells: np.ndarray) -> np.ndarray:
    return cells.real**2 + cells.imag**2


def _ratios(cells: np.ndarray) -> np.ndarray:
    """The dipoles' energy over W's, in cells (channel, ...)."""
    powers = _powers(cells)
    return powers[1:].sum(0) / (powers[0] + 1e-20)


def _unlikeness(cells: np.ndarray) -> float:
    """The typical share of a cell's energy by which its channels differ from their mean."""
    differing = _powers(cells - cells.mean(0)).sum(0)
    return float(np.median(differing / (_powers(cells).sum(0) + 1e-20)))


def _louder_half(spectra: np.ndarray) -> np.ndarray:
    """Cells (channel, cell)."""
    power = _powers(spectra).sum(0)
    return spectra[:, (power >= np.median(power)) & (power > 1e-6 * power.max())]


def _direct_sound(spectra: np.ndarray) -> np.ndarray:
    """Cells (channel, cell) at onsets, if those cover much of the band, and else none.

    The standing waves of a few tones could give any ratio.
    """
    power = _powers(spectra).sum(0)
    floor = np.quantile(power, 0.2, axis=(0, 1))
    earlier = np.maximum(power[:, 1:-1], power[:, :-2])
    is_onset = power[:, 2:] > np.maximum(10 * earlier, 30 * floor)
    by_bin = is_onset.reshape(-1, power.shape[2])
    # No frequency gets many more votes than the others.
    by_bin = by_bin & (by_bin.cumsum(0) <= max(3, 2 * np.median(by_bin.sum(0))))
    is_broad = by_bin.any(0).mean() > 0.4
    return spectra[:, :, 2:][:, by_bin.reshape(is_onset.shape) & is_broad]


def is_plane_waves(frames: np.ndarray, name: str) -> bool:
    """Whether frames (channel, probe, frame, sample) hold nothing but exact, direct sound."""
    ratios = _ratios(_louder_half(_spectra(frames))) / ENERGY_RATIOS[name]
    return bool(np.quantile(np.abs(ratios - 1), 0.25) < 0.02)


def format_faults(probe: Callable[[int], np.ndarray], rate: int, name: str) -> Iterator[str]:
    """Why a recording cannot be of the format `name`.

    Args:
        probe: Gives that many runs of frames (channel, probe, frame, sample) from all over it.
    """
    spectra = _spectra(frames := probe(QUICK_LOOK))
    direct = _direct_sound(_band(spectra, rate, MID_HZ))
    is_usual = direct.size and abs(np.log(np.median(_ratios(direct)) / ENERGY_RATIOS[name])) < 0.3
    bass = _louder_half(_band(spectra, rate, LOW_HZ))
    if is_usual and _unlikeness(bass) > 0.3:
        return
    if frames.shape[1] == QUICK_LOOK:
        spectra = _spectra(frames := probe(CLOSE_LOOK))
    low, mid = _band(spectra, rate, LOW_HZ), _band(spectra, rate, MID_HZ)
    direct = _direct_sound(mid)
    if not direct.size:
        steady = _louder_half(mid)
        is_exact = steady.size and np.ptp(np.log(np.quantile(_ratios(steady), [0.25, 0.75]))) < 0.1
        direct = steady if is_exact else direct[:, :0]

    # Close capsules hear the bass alike, and the treble at different times. In FuMa and N3D one
    # direction also gives four equal channels, but at every frequency.
    bass, is_raw = _louder_half(low), False
    if bass.size and _unlikeness(bass) < 0.2 and np.median(_ratios(bass)) > 2.4:
        treble = _direct_sound(mid[..., mid.shape[3] // 2 :])
        differs = treble.size > 0 and _unlikeness(treble) > 0.25
        is_raw = differs or (name == "foa" and not is_plane_waves(frames, "foa-n3d"))
    if is_raw:
        yield (
            "its four channels hold the same bass, as raw microphones do and ambisonics does not. "
            "Name the device that made it, from `seldzoo list arrays`, or give an array file."
        )
    if direct.size:
        yield from _energy_faults(direct, name)


def _energy_faults(direct: np.ndarray, name: str) -> Iterator[str]:
    lower, ratio = np.quantile(_ratios(direct), [0.25, 0.5])
    finding = (
        f"channels 1 to 3 hold {ratio:.1f} times the energy of channel 0, where {name} has "
        f"{ENERGY_RATIOS[name]:g}."
    )
    # Most sounds come from near the horizon. The vertical is channel 2 in AmbiX, and 3 in FuMa.
    intensity = (direct[:1].conj() * direct[1:]).real / _powers(direct).sum(0)
    first, second, third = np.square(intensity).sum(1)
    is_like_fuma = second > 1.3 * third and second > first / 3
    is_like_ambix = third > 1.3 * second and third > first / 3
    if name == "foa" and (lower > 1.75 or ratio > 2.8 or (ratio > 1.7 and is_like_fuma)):
        yield (
            f"{finding} Look up what the recorder wrote: FuMa (--array foa-fuma), N3D "
            "(foa-n3d) or raw capsules (a-format). The sound alone cannot tell these apart."
        )
    # One sound from two loudspeakers weakens the dipoles too, so low energy is not enough.
    is_weak = {"foa-fuma": ratio < 1.5 and is_like_ambix, "foa-n3d": 0.8 < ratio < 1.25}
    if is_weak.get(name):
        yield f"{finding} If the recorder wrote AmbiX, give --array foa."
