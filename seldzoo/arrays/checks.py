"""Checks that a recording suits its array: no dead channel, and the stated convention."""

from weakref import WeakKeyDictionary

import numpy as np

from seldzoo.arrays.base import Array
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import sphere_grid
from seldzoo.core.progress import log
from seldzoo.io.audio import Audio, AudioFile

# The dipoles' energy over W's, which is the same for a plane wave and for a diffuse field.
ENERGY_RATIOS = {"foa": 1.0, "foa-fuma": 2.0, "foa-n3d": 3.0}
BAND_HZ = (300, 4000)
PROBES, PROBE_SAMPLES, PATCH_BINS = 10, 2048, 32
COHERENT = 0.5  # between W and the dipoles, in a patch that one plane wave dominates
FEWEST_PATCHES = 14
TOLERANCE = 1.8  # real encoders and rooms stray from the ideal ratio by less than this
DEAD_DB = 45  # below the loudest channel
FAINTEST_DB = -80  # a working 16-bit channel can round to silence beside one that is fainter

_passed = WeakKeyDictionary[AudioFile, Array]()  # training meets a file at every validation


def probes(audio: Audio) -> np.ndarray:
    """Short pieces (probe, channel, sample) from all over a recording."""
    count = min(PROBES, audio.length // PROBE_SAMPLES)
    starts = np.linspace(0, audio.length - PROBE_SAMPLES, count).astype(int).tolist()
    pieces = [audio.read(at, at + PROBE_SAMPLES) for at in starts]
    return np.array(pieces).reshape(-1, audio.channels, PROBE_SAMPLES)


def energy_ratio(pieces: np.ndarray, sample_rate: int) -> float:
    """The dipoles' energy over W's in patches of direct sound, or NaN if there are too few.

    A plain sum would be decided by loud tones, whose standing waves can give any ratio.
    """
    low, high = (min(PROBE_SAMPLES // 2, hertz * PROBE_SAMPLES // sample_rate) for hertz in BAND_HZ)
    bands = (high - low) // PATCH_BINS
    spectra = np.fft.rfft(pieces * np.hanning(PROBE_SAMPLES))[..., low : low + bands * PATCH_BINS]
    # Every bin gets the same weight.
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-12
    patches = spectra.reshape(len(pieces), 4, bands, PATCH_BINS).swapaxes(0, 1)
    energies = np.square(np.abs(patches)).sum(3)
    omni, dipoles = energies[0], energies[1:].sum(0)
    shared = np.linalg.norm((patches[:1].conj() * patches[1:]).real.sum(3), axis=0)
    direct = shared > COHERENT * np.sqrt(omni * dipoles)
    return (
        float(np.median(dipoles[direct] / omni[direct]))
        if direct.sum() >= FEWEST_PATCHES
        else np.nan
    )


def check_recording(audio: Audio, array: Array) -> None:
    """Refuse a recording that would give wrong directions on this array."""
    if isinstance(audio, AudioFile) and _passed.get(audio) == array:
        return
    pieces = probes(array.microphones_of(audio))
    _check_channels(pieces, audio, array)
    _check_convention(pieces, audio, array)
    if isinstance(audio, AudioFile):  # samples in memory may change
        _passed[audio] = array


def _check_channels(pieces: np.ndarray, audio: Audio, array: Array) -> None:
    powers = pieces.var(2).max(0, initial=0)
    dead = np.flatnonzero(powers < powers.max() / 10 ** (DEAD_DB / 10))
    if not dead.size or powers.max() < 10 ** (FAINTEST_DB / 10):
        return
    numbers = ", ".join(str(array.places_in(audio)[at]) for at in dead)
    finding = f"{audio.name}: channel {numbers} (counted from 0) is silent"
    gains = np.abs(array.steer(sphere_grid(200), np.array([BAND_HZ[0]], float)))[:, dead, 0]
    # A directional channel is rightly silent while all sound comes from its null.
    if (gains.min(0) < 0.2 * gains.max(0)).all():
        log.warning("%s. If it is dead, the directions are wrong.", finding)
        return
    raise UserError(
        f"{finding} while others sound, so it is dead or is no microphone. List the working "
        "microphones and their `channels` in an array file."
    )


def _check_convention(pieces: np.ndarray, audio: Audio, array: Array) -> None:
    """Refuse ambisonics whose channel energies contradict the array's convention."""
    name = array.spec["name"]
    if name not in ENERGY_RATIOS:
        return
    ratio, usual = energy_ratio(pieces, audio.sample_rate), ENERGY_RATIOS[name]
    if ratio > usual * TOLERANCE or ratio < usual / TOLERANCE**2:
        raise UserError(
            f"{audio.name}: channels 1 to 3 hold {ratio:.1f} times the energy of channel 0, where "
            f"{name} has {usual:g}. For 1, 2 or 3 times, name the array foa, foa-fuma or foa-n3d; "
            "four raw capsules (a-format, tetra) also give about 3."
        )
