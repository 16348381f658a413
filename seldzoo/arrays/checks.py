"""Checks that a recording suits its array: live channels, its geometry, or its ambisonic format."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from seldzoo.arrays.ambisonics import ENERGY_RATIOS, QUICK_LOOK, format_faults, is_plane_waves
from seldzoo.arrays.arrivals import Arrivals, can_judge, misfit
from seldzoo.arrays.base import Array
from seldzoo.core.errors import UserError
from seldzoo.io.audio import Audio

FRAMES_A_PROBE, FRAME_S = 16, 0.025
GEOMETRY_PROBES, GEOMETRY_ONSETS = 32, 64
DEAD_DB = 45  # below the loudest channel
FAINTEST_DB = -80  # a working 16-bit channel can round to silence beside one that is fainter
COPY = 0.9999  # the correlation above which two channels are one signal

_passed = WeakKeyDictionary[Audio, Array]()  # training meets a file at every validation


def probes(audio: Audio, most: int) -> np.ndarray:
    """Runs of frames (channel, probe, frame, sample) from all over a recording, less offsets."""
    size = 2 ** round(np.log2(FRAME_S * audio.sample_rate))
    frames = min(FRAMES_A_PROBE, audio.length // size)
    count = min(most, -(-audio.length // (frames * size))) if frames else 0
    pieces = np.empty((audio.channels, count, frames * size), np.float32)
    for at, start in enumerate(np.linspace(0, audio.length - frames * size, count, dtype=int)):
        pieces[:, at] = audio.read(int(start), int(start) + frames * size)
    pieces = pieces.reshape(audio.channels, count, frames, size)
    pieces -= pieces.mean(3, keepdims=True)
    return pieces


def check_recording(
    audio: Audio, array: Array, trust_array: bool = False, geometry: bool = True
) -> None:
    """Refuse a recording that would give wrong directions on this array.

    Args:
        geometry: Whether to judge the places, order and polarity of the microphones too.
    """
    places = array.places_in(audio)
    if trust_array or (audio.path and _passed.get(audio) == array):
        return
    for fault in _faults(audio, array, places, geometry):
        raise UserError(f"{audio.name}: {fault} If you are sure of the array, add --trust-array.")
    if audio.path and geometry:  # samples in memory may change
        _passed[audio] = array


def _faults(audio: Audio, array: Array, places: list[int], geometry: bool) -> Iterator[str]:
    name, declared = array.spec["name"], audio.declared_array
    if audio.is_surround:
        yield (
            f"its {audio.channels} channels were compressed as surround sound, which keeps neither "
            "their order nor the treble of all. Use the WAV or FLAC file that it was made from."
        )
    # Raw capsules may also be described by an array file.
    if declared and declared != name and (declared in ENERGY_RATIOS or name in ENERGY_RATIOS):
        yield f"the file says that it is {declared}, not {name}. Give --array {declared}."
    recorded = probes(audio, QUICK_LOOK)
    if not recorded.any():
        return
    frames = recorded[places]
    if not frames.any():
        others = ", ".join(map(str, np.flatnonzero(recorded.any((1, 2, 3)))))
        yield (
            f"the microphones' channels hold only zeros, while channel {others} (counted from 0) "
            "sounds. Check the recorder's settings, and `channels` in the array file."
        )
    dead, copies = _dead(frames), _copies(frames, is_spaced=array.positions is not None)
    # In a simulation, a dipole rightly is silent or equals another for some directions.
    is_excused = (dead.size or copies) and name in ENERGY_RATIOS and is_plane_waves(frames, name)
    if dead.size and not is_excused:
        numbers = ", ".join(str(places[at]) for at in dead)
        yield (
            f"channel {numbers} (counted from 0) is silent while others sound, so it is dead or is "
            "no microphone. List the working microphones and their `channels` in an array file."
        )
    if copies and not is_excused:
        numbers = ", ".join(str(places[at]) for at in copies)
        yield (
            f"channels {numbers} (counted from 0) are copies of one signal, which has no "
            "direction. Record each microphone to its own channel."
        )
    if geometry and can_judge(array):
        frames = probes(array.microphones_of(audio), GEOMETRY_PROBES)
        if cause := misfit(Arrivals(array, [(frames, audio.sample_rate)], GEOMETRY_ONSETS), places):
            yield (
                f"it does not fit {array}. Most likely {cause}. Check the array, or let "
                "`seldzoo calibrate` mend it."
            )
    if name in ENERGY_RATIOS and declared != name:
        yield from format_faults(
            lambda count: frames if count == QUICK_LOOK else probes(audio, count)[places],
            audio.sample_rate,
            name,
        )


def _dead(frames: np.ndarray) -> np.ndarray:
    """The channels that are silent most of the time that others sound. A bump is too brief."""
    powers = np.einsum("cpfs,cpfs->cpf", frames, frames).reshape(len(frames), -1) / frames.shape[3]
    loudest = powers.max(0)
    sounds = loudest > max(10 ** (FAINTEST_DB / 10), np.quantile(loudest, 0.9) / 1000)
    is_silent = (powers < loudest / 10 ** (DEAD_DB / 10))[:, sounds].sum(1) > sounds.sum() / 2
    is_lasting = (sounds.mean() > 0.2) | ~powers.any(1)
    return np.flatnonzero(is_silent & is_lasting)


def _copies(frames: np.ndarray, is_spaced: bool) -> list[int]:
    """Channels that hold one signal. Coincident ones rightly do, but at different levels."""
    # Differences take out the rumble, which close microphones do share.
    sharp = np.diff(frames[:, :, ::4]).reshape(len(frames), -1).astype(float)
    products = np.einsum("as,bs->ab", sharp, sharp)
    energies = np.diag(products) + 1e-30
    if is_spaced:
        likeness = np.abs(products) / np.sqrt(np.outer(energies, energies))
    else:
        likeness = 2 * products / np.add.outer(energies, energies)
    is_copy = likeness > COPY
    group = np.flatnonzero(is_copy[is_copy.sum(1).argmax()])
    if len(group) < 2 or (len(group) < len(frames) and _is_noiseless(frames)):
        return []
    return group.tolist()


def _is_noiseless(frames: np.ndarray) -> bool:
    """Whether all channels are coherent, as when a simulated source faces a pair squarely."""
    spectra = np.fft.rfft(frames * np.hanning(frames.shape[3]))
    shared = np.abs((spectra[:1] * spectra.conj()).sum(2))
    powers = np.square(np.abs(spectra)).sum(2)
    coherence = (shared + 1e-20) / (np.sqrt(powers[:1] * powers) + 1e-20)
    return bool(np.median(coherence.min(0)) > 0.95)
