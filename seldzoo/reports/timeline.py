"""The picture of a recording: its sources over time, and from above."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from seldzoo.core.geometry import wrap
from seldzoo.events import Events
from seldzoo.events.sources import rows_by_source
from seldzoo.io.audio import Audio
from seldzoo.reports.colours import PALETTE, colour
from seldzoo.reports.plots import figure
from seldzoo.reports.spectrogram import spectrogram

COLUMNS, SHORTEST = 1200, 0.003  # the least share of the width that an event is drawn with
MOST_LANES_A_NAME, MOST_NAMED = 4, 12
REFERENCE_GREY, IGNORED_GREY = "0.8", "0.94"


def lowest_azimuth(azimuths: np.ndarray) -> int:
    """Where an axis of 360 degrees starts: at -180, unless sounds lie across that edge."""
    edges = np.arange(-180, 180, 15)
    edges = edges[np.argsort(np.abs(wrap(edges + 180)), kind="stable")]
    near = [(np.abs(wrap(azimuths - edge)) < 20).sum() for edge in edges]
    return int(edges[np.argmin(near)])


def _lanes(events: Events, ranks: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lane, and the first lane of each name. Sources of one name get a lane each."""
    lanes, firsts = np.zeros(len(events)), [0]
    for name in names:
        own = events.names == name
        places = np.unique(ranks[own], return_inverse=True)[1] % MOST_LANES_A_NAME
        lanes[own] = firsts[-1] + places
        firsts.append(firsts[-1] + int(places.max(initial=0)) + 2)
    return lanes, np.array(firsts)


def _spans(events: Events, length_s: float) -> tuple[np.ndarray, np.ndarray]:
    margin = (SHORTEST * length_s - (events.end - events.start)).clip(0) / 2
    return events.start - margin, events.end + margin


def _draw_names(
    axes: Axes, events: Events, reference: Events, lanes: Any, names: list[str], colours: Any
) -> None:
    (own, firsts), length_s = lanes, axes.get_xlim()[1]
    at, (start, end) = np.searchsorted(names, reference.names), _spans(reference, length_s)
    if len(reference):
        depth = np.diff(firsts)[at] - 0.6
        axes.barh(firsts[at] - 0.7, end - start, depth, start, align="edge", color=REFERENCE_GREY)
    axes.hlines(own, *_spans(events, length_s), colours, linewidth=4)
    for first_s, last_s in reference.ignore:
        axes.axvspan(first_s, last_s, color=IGNORED_GREY, zorder=0, linewidth=0)
    axes.set(ylim=(max(firsts[-1], 2) - 1, -1), yticks=(firsts[:-1] + firsts[1:]) / 2 - 1)
    axes.set_yticklabels(names)


def _draw_angle(axes: Axes, name: str, events: Events, reference: Events, colours: Any) -> None:
    lowest, size = -90, 180
    if name == "azimuth":
        lowest, size = lowest_azimuth(np.r_[events.azimuth, reference.azimuth]), 360
    for table, ink, width in ((reference, REFERENCE_GREY, 7), (events, colours, 3)):
        angles = (getattr(table, name) - lowest) % 360 + lowest
        axes.hlines(angles, *_spans(table, axes.get_xlim()[1]), ink, linewidth=width)
    ticks = np.arange(-(-lowest // 90) * 90, lowest + size + 1, 90)
    axes.set(ylabel=f"{name} °", ylim=(lowest - size / 40, lowest + size + size / 40))
    axes.set_yticks(ticks, [f"{tick - 360 * (tick > 180)}" for tick in ticks])


def _draw_from_above(axes: Any, events: Events, colours: np.ndarray) -> list[Line2D]:
    """The front is up, and what is overhead is in the middle. Gives the legend's entries."""
    axes.set(theta_offset=np.pi / 2, ylim=(0, 1.15), yticks=[1], yticklabels=[], title="From above")
    axes.set_xticks(np.radians([0, 90, 180, 270]), ["front 0°", "90°", "180°", "-90°"])
    axes.spines["polar"].set_visible(False)
    reach, some = (
        np.cos(np.radians(np.nan_to_num(events.elevation))),
        slice(None, None, len(events) // 5000 + 1),
    )
    axes.scatter(np.radians(events.azimuth[some]), reach[some], 8, colours[some], alpha=0.25, lw=0)
    entries = []
    for rank, source in enumerate(events.sources()[:MOST_NAMED]):
        if "azimuth" in source:
            place = np.radians(source["azimuth"]), np.cos(np.radians(source.get("elevation", 0)))
            axes.scatter(*place, 190, colour(rank), edgecolor="white", zorder=40 - 2 * rank)
            style = {"ha": "center", "va": "center", "color": "white", "zorder": 41 - 2 * rank}
            axes.text(*place, source["track"], **style)
            text = f"{source['track']} {source['label']}, {source['active_s']:.1f} s"
            entries.append(Line2D([], [], label=text, color=colour(rank), linewidth=4))
    return entries


def plot_recording(
    audio: Audio, predicted: Events, reference: Events | None = None, title: str = ""
) -> Figure:
    """The spectrogram over name and direction against time. The reference is grey."""
    reference = Events() if reference is None else reference
    names = sorted({*predicted.names.tolist(), *reference.names.tolist()})
    angles = [name for name in ("azimuth", "elevation") if predicted.has(name)]
    ranks = np.zeros(len(predicted), int)
    for rank, rows in enumerate(rows_by_source(predicted)):
        ranks[rows] = rank
    colours, lanes = np.array(PALETTE)[ranks % len(PALETTE)], _lanes(predicted, ranks, names)
    heights = [1.5, 0.3 + 0.09 * lanes[1][-1], *([1.7, 1.0][: len(angles)])]

    with figure(10 + 2.8 * bool(angles), sum(heights) + 0.8) as picture:
        left, *right = picture.subfigures(
            1, 1 + bool(angles), False, width_ratios=[10, 2.8][: 1 + bool(angles)]
        )[0]
        top, middle, *lower = left.subplots(len(heights), sharex=True, height_ratios=heights)
        extent = (0, max(audio.duration_s, 1e-3), 0, audio.sample_rate / 2000)
        levels, _ = spectrogram(audio.mixed(np.eye(1, audio.channels)), COLUMNS)
        top.imshow(levels, "magma", aspect="auto", origin="lower", extent=extent, vmin=0, vmax=1)
        top.set(ylabel="kHz", xlim=extent[:2])
        top.set_title(title, loc="left")
        _draw_names(middle, predicted, reference, lanes, names, colours)
        for axes, name in zip(lower, angles, strict=True):
            _draw_angle(axes, name, predicted, reference, colours)
        [middle, *lower][-1].set(xlabel="seconds")
        greys = [("reference", REFERENCE_GREY, 7)] * bool(len(reference))
        greys += [("not scored", IGNORED_GREY, 12)] * bool(len(reference.ignore))
        entries = [
            Line2D([], [], label=text, color=ink, linewidth=size) for text, ink, size in greys
        ]
        if right:
            above, below = right[0].add_gridspec(2, 1)
            entries += _draw_from_above(right[0].add_subplot(above, polar=True), predicted, colours)
            key = right[0].add_subplot(below)
            key.set_axis_off()
            key.legend(handles=entries, loc="upper left", frameon=False)
        elif entries:
            left.legend(handles=entries, loc="outside lower right", ncols=2, frameon=False)
    return picture
