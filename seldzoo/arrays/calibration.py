"""An array file from ordinary takes: channel order, polarity, gains, scale and small shifts."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from seldzoo.arrays.arrivals import (
    MOST_MICROPHONES,
    PAIR_GAIN,
    WIDEST_M,
    Arrivals,
    Wiring,
    can_judge,
)
from seldzoo.arrays.base import Array, Turned
from seldzoo.arrays.checks import check_recording, probes
from seldzoo.arrays.loading import load_array
from seldzoo.arrays.microphones import Microphones
from seldzoo.arrays.sphere import Sphere
from seldzoo.arrays.symmetry import practical_ambiguity, swaps
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import SPEED_OF_SOUND, to_angles, wrap
from seldzoo.io.audio import Audio

PROBES, ONSETS, FEWEST_ONSETS, RESTARTS = 400, 300, 12, 12
WORTH, POOR_FIT = 0.012, 0.3  # what a change must add to the fit, and a fit that means nothing
SCALES = 2 ** (np.arange(-24, 37) / 36)
SAME_SIDE, FEWEST_SIDES = np.cos(np.radians(25)), 5
LEAST_SCALING, LEAST_TURN_DEG, LEAST_GAIN_DB, LEAST_SHIFT_M = 0.06, 10, 0.5, 0.0005


@dataclass
class Calibration:
    """The mended array, what was changed, and what the takes cannot tell. Fits are up to 1."""

    array: Array
    fit_before: float
    fit_after: float
    changes: list[str]
    unknown: list[str]


def calibrate(
    takes: Sequence[Audio], array: Array, azimuths: Mapping[int, float] | None = None
) -> Calibration:
    """From takes of sounds from several sides, some of whose `azimuths` (by take) may be known."""
    if not can_judge(array):
        raise UserError(
            f"{array} cannot be calibrated. That needs 2 to {MOST_MICROPHONES} omnidirectional "
            f"microphones at stated places, within {WIDEST_M:g} m of each other."
        )
    places = array.places_in(takes[0])
    for take in takes:
        check_recording(take, array, geometry=False)
        if array.places_in(take) != places:
            raise UserError(f"{take.name}: its channels differ from those of {takes[0].name}.")
    count = max(8, PROBES // len(takes) // -(-array.channels // 8))
    runs = [(probes(array.microphones_of(each), count), each.sample_rate) for each in takes]
    arrivals = Arrivals(array, runs, ONSETS)
    if len(arrivals) < FEWEST_ONSETS:
        raise UserError(
            f"{takes[0].name}: too few sounds start clearly. Record speech or claps from several "
            "sides, at a metre or two."
        )
    wiring = _rescaled(arrivals, _best_wiring(arrivals))
    before, after = (_fit(arrivals, each) for each in (arrivals.stated, wiring))
    if after < POOR_FIT:
        raise UserError(
            f"{takes[0].name}: no order or scale of {array} explains this sound. Check that it is "
            "the right array, or record closer to the sources."
        )
    wiring, yaw_deg, unknown = _oriented(arrivals, wiring, azimuths or {})
    gains = _gains(runs, arrivals.top_hz) * [
        -1 if m in wiring.inverted else 1 for m in range(array.channels)
    ]
    shifts_m, why_not = _shifts(arrivals, wiring)
    mended, changes = _mended(array, places, wiring, gains, shifts_m, yaw_deg)
    if len(practical_ambiguity(array).normals):
        unknown.append(
            "A flat or straight array that is smaller than stated sounds as if its sources were "
            "higher. Its scale is right only if some source was level with it."
        )
    return Calibration(mended, before, after, changes, unknown + why_not)


def _fit(arrivals: Arrivals, wiring: Wiring) -> float:
    return arrivals.mean(arrivals.fits(wiring))


def _faults(wiring: Wiring) -> int:
    return sum(at != each for at, each in enumerate(wiring.order)) + len(wiring.inverted)


def _climbed(arrivals: Arrivals, wiring: Wiring) -> Wiring:
    """Changed in one thing at a time, for as long as that fits better."""
    for _ in range(3 * len(wiring.order)):
        gains = {rival: arrivals.mean(each) for rival, each in arrivals.rivals(wiring).items()}
        if max(gains.values()) < WORTH:
            break
        wiring = max(gains, key=gains.__getitem__)
    if 2 * len(wiring.inverted) > len(wiring.order):  # inverting all changes nothing
        return dataclasses.replace(wiring, inverted=frozenset(wiring.order) - wiring.inverted)
    return wiring


def _best_wiring(arrivals: Arrivals) -> Wiring:
    """A shuffle is not always undone step by step, so a small array also starts from others."""
    rng, count = np.random.default_rng(0), arrivals.array.channels
    starts = [
        Wiring(tuple(rng.permutation(count).tolist())) for _ in range(RESTARTS * (count <= 8))
    ]
    found = [_climbed(arrivals, start) for start in dict.fromkeys([arrivals.stated, *starts])]
    return max(found, key=lambda each: _fit(arrivals, each) - WORTH * _faults(each) / 2)


def _rescaled(arrivals: Arrivals, wiring: Wiring) -> Wiring:
    """At the scale nearest to the stated one, of those that fit as well as any."""
    scales = SCALES[SCALES >= 1] if len(practical_ambiguity(arrivals.array).normals) else SCALES
    fits = np.array([_fit(arrivals, dataclasses.replace(wiring, scale=each)) for each in scales])
    scale = min(scales[fits > fits.max() - 0.002], key=lambda each: abs(np.log(each)))
    least = PAIR_GAIN if arrivals.array.channels == 2 else WORTH
    is_worth = abs(np.log(scale)) > LEAST_SCALING and fits.max() > fits[scales == 1][0] + least
    return dataclasses.replace(wiring, scale=float(scale) if is_worth else 1.0)


def _oriented(
    arrivals: Arrivals, wiring: Wiring, azimuths: Mapping[int, float]
) -> tuple[Wiring, float, list[str]]:
    """Of the orders that sound alike, the one that suits the known takes, and the yaw left over."""
    orders = [np.take(wiring.order, each.mixing.argmax(1)) for each in swaps(arrivals.array)]
    twins = [dataclasses.replace(wiring, order=tuple(order.tolist())) for order in orders]
    known = {take: angle for take, angle in azimuths.items() if take in arrivals.takes}
    if len(known) < len(azimuths):
        raise UserError("No sound starts clearly in a take of known direction. Record it again.")

    def errors_deg(twin: Wiring) -> np.ndarray:
        votes = arrivals.powers(twin).clip(0) ** 4 * arrivals.cells
        heard = (arrivals.grid[votes[:, arrivals.takes == at].sum(1).argmax()] for at in known)
        return wrap(np.array([*known.values()]) - [to_angles(each)[0] for each in heard])

    def mean_deg(angles: np.ndarray) -> float:
        return float(np.angle(np.exp(1j * np.radians(angles)).sum(), deg=True))

    def cost(twin: Wiring) -> float:
        errors = errors_deg(twin)
        return float(
            np.abs(wrap(errors - mean_deg(errors))).sum()
            + abs(mean_deg(errors)) / 2
            + 3 * _faults(twin)
        )

    wiring = min(twins, key=cost)
    yaw_deg = mean_deg(errors_deg(wiring))
    sines = np.sin(np.radians(np.subtract.outer([*known.values()], [*known.values()])))
    unknown = []
    if not known:
        unknown.append(
            "Sound alone cannot tell whether the array is turned, so its front is taken as stated. "
            "One take from a known side settles that: --known FILE AZIMUTH."
        )
    if len(twins) > 1 and np.abs(sines).max(initial=0) < 0.5:
        unknown.append(
            "The mirror image of this channel order fits as well. The order with the fewest "
            "changes is written. Two known takes, about 90° apart, settle it."
        )
    return wiring, round(yaw_deg) * (abs(yaw_deg) > LEAST_TURN_DEG), unknown


def _gains(runs: Sequence[tuple[np.ndarray, int]], top_hz: float) -> np.ndarray:
    """Of each channel, from the loud cells of a band whose waves are longer than the array."""
    levels = []
    for frames, rate in (each for each in runs if each[0].any()):
        hertz = fft.rfftfreq(frames.shape[3], 1 / rate)
        cells = fft.rfft(frames * np.hanning(frames.shape[3]).astype(np.float32))
        power = np.square(np.abs(cells[..., (hertz > 120) & (hertz < max(300, top_hz / 5))]))
        level = np.log(power.sum((1, 2)) + 1e-30) / 2
        levels.append((level - np.median(level, 0)).mean(1))
    level = np.median(levels, 0)
    return np.exp(level * (8.686 * np.abs(level).max() > LEAST_GAIN_DB))


def _shifts(arrivals: Arrivals, wiring: Wiring) -> tuple[np.ndarray, list[str]]:
    """How far each microphone is from its place (microphone, xyz), or why that is not known.

    Only delays that no other direction would explain are used, so a stretch stays unknown.
    """
    array, best = arrivals.array, arrivals.powers(wiring).argmax(0)
    assert array.positions is not None
    vectors, nothing = arrivals.grid[best], np.zeros_like(array.positions)
    company = (vectors @ vectors.T > SAME_SIDE).sum(1)
    if _plain(array).body:
        return nothing, ["Microphones on a body are left where they are."]
    if (sides := round((1 / company[company >= 3]).sum())) < FEWEST_SIDES:
        return nothing, [
            f"Errors in single positions need sounds from {FEWEST_SIDES} sides, and these takes "
            f"have {sides}."
        ]
    signs = np.array([-1 if each in wiring.inverted else 1 for each in wiring.order])
    turning = 2 * np.pi * arrivals.hertz[:, None]
    expected = np.exp(1j * turning * wiring.scale * arrivals.leads_s[:, best].T[:, None])
    aligned = arrivals.phasors[..., wiring.order] * signs / expected
    common = aligned.mean(2, keepdims=True)
    weights = np.abs(common) ** 8 * turning
    ahead_s = (weights * np.angle(aligned * common.conj())).sum(1) / (weights * turning).sum(1)
    explained = np.c_[np.ones(array.channels), array.positions]
    ahead_m = (
        SPEED_OF_SOUND
        * ahead_s
        @ (np.eye(array.channels) - explained @ np.linalg.pinv(explained, 1e-6))
    )
    normals = practical_ambiguity(array).normals
    vectors = vectors - vectors @ normals.T @ normals
    shares = vectors.T * (arrivals.fits(wiring).clip(0) * (company >= 3) / company)
    shifts_m = np.linalg.solve(shares @ vectors + 0.1 * np.eye(3), shares @ ahead_m).T
    return shifts_m * (np.linalg.norm(shifts_m, axis=1).max() > LEAST_SHIFT_M), []


def _plain(array: Array) -> Microphones:
    plain = array.array if isinstance(array, Turned) else array
    assert isinstance(plain, Microphones)
    return plain


def _mended(
    array: Array,
    places: list[int],
    wiring: Wiring,
    gains: np.ndarray,
    shifts_m: np.ndarray,
    yaw_deg: float,
) -> tuple[Array, list[str]]:
    plain, order = _plain(array), [*wiring.order]
    unturned_m = shifts_m @ array.rotation if isinstance(array, Turned) else shifts_m
    positions = (wiring.scale * plain.positions + unturned_m).round(5) + 0
    tree: dict[str, Any] = {"microphones": positions.tolist()}
    if body := plain.body:
        shape, size = (
            ("sphere", body.radius_m) if isinstance(body, Sphere) else ("box", body.size_m)
        )
        tree["body"] = {shape: (wiring.scale * np.array(size)).round(5).tolist()}
    channels = [places[at] for at in order]
    if channels != [*range(array.channels)] or array.channel_map:
        tree["channels"] = channels
    if ((whole := gains * (1 if array.gains is None else array.gains)) != 1).any():
        tree["gains"] = whole[order].round(2).tolist()
    tree |= {key: array.spec[key] for key in ("faces", "turn") if key in array.spec}
    if yaw_deg:
        tree["turn"] = (turn := tree.get("turn", {})) | {"yaw": turn.get("yaw", 0) + yaw_deg}
    decibels = ", ".join(f"{each:+z.1f}" for each in 20 * np.log10(np.abs(gains[order])))
    inverted = ", ".join(str(places[at]) for at in sorted(wiring.inverted))
    changes = {
        f"The microphones are on the channels {channels}, not {places}.": channels != places,
        f"The polarity of channel {inverted} is inverted.": inverted,
        f"The microphones' gains are {decibels} dB.": (np.abs(gains) != 1).any(),
        f"The array is {wiring.scale:.2f} times as large as stated.": wiring.scale != 1,
        f"Microphones are up to {1000 * np.linalg.norm(shifts_m, axis=1).max():.1f} mm from their "
        "places.": shifts_m.any(),
        f"The array is turned by {yaw_deg}°.": yaw_deg,
    }
    return load_array(tree), [text for text, holds in changes.items() if holds]
