"""Pictures of recordings and arrays."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.core.geometry import wrap
from seldzoo.events import Events
from seldzoo.io.audio import Audio
from seldzoo.io.files import PathLike, write_bytes

MOST_COLUMNS = 1200
REFERENCE_GREY, IGNORED_GREY = "0.8", "0.94"
STYLE = {
    "text.parse_math": False,  # a class may be called $x$
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        yield Figure((width, height), dpi=100, layout="constrained")


def to_png(picture: Figure) -> bytes:
    with matplotlib.rc_context(STYLE), io.BytesIO() as file:  # type: ignore[arg-type]
        with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
            picture.savefig(file, format="png")
        return file.getvalue()


def save(picture: Figure, path: PathLike) -> None:
    write_bytes(path, to_png(picture))


def _spectrogram(axes: Axes, audio: Audio) -> None:
    """Of the first channel, from frames spread over the recording, however long it is."""
    size = 512
    starts = np.linspace(0, audio.length, min(MOST_COLUMNS, 2 * audio.length // size + 1)).astype(
        int
    )
    frames = np.stack([audio.read(at - size // 2, at + size // 2)[0] for at in starts.tolist()])
    levels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(size))) + 1e-9)
    extent = (0, max(audio.duration_s, 1e-3), 0, audio.sample_rate / 2000)
    axes.imshow(
        levels.T, "magma", aspect="auto", origin="lower", extent=extent, vmin=levels.max() - 80
    )
    axes.set_ylabel("kHz")


def plot_recording(
    audio: Audio, predicted: Events, reference: Events | None = None, title: str = ""
) -> Figure:
    """The spectrogram over class and direction against time. The reference is grey."""
    reference = Events() if reference is None else reference
    names = sorted({*predicted.names.tolist(), *reference.names.tolist()})
    angles = [name for name in ("azimuth", "elevation") if predicted.has(name)]
    # Strong colours first, and no grey, which is the reference's.
    palette = matplotlib.colormaps["tab20"](
        [at for first in (0, 1) for at in range(first, 20, 2) if at // 2 != 7]
    )
    heights = [1.5, 0.4 + 0.2 * len(names), *([1.7, 1.0][: len(angles)])]

    def draw(axes: Axes, column: str | None) -> None:
        for events, width in ((reference, 7), (predicted, 2.5)):
            rows = np.searchsorted(names, events.names)
            values = wrap(getattr(events, column)) if column else rows
            colours = REFERENCE_GREY if events is reference else palette[rows % len(palette)]
            axes.hlines(values, events.start, events.end, colours, linewidth=width)  # type: ignore[arg-type]

    with figure(10, sum(heights) + 0.8) as picture:
        top, classes, *lower = picture.subplots(len(heights), sharex=True, height_ratios=heights)
        _spectrogram(top, audio)
        top.set_title(title, loc="left")
        draw(classes, None)
        for start, end in reference.ignore:
            classes.axvspan(start, end, color=IGNORED_GREY, zorder=0, linewidth=0)
        classes.set(
            ylim=(max(len(names), 1) - 0.4, -0.6), yticks=range(len(names)), yticklabels=names
        )
        for axes, name, reach in zip(lower, angles, (180, 90), strict=False):
            draw(axes, name)
            axes.set(ylabel=f"{name} °", ylim=(-reach * 1.05, reach * 1.05))
            axes.set_yticks(range(-reach, reach + 1, 90))
        [classes, *lower][-1].set(xlabel="seconds", xlim=top.images[0].get_extent()[:2])
        if len(reference):
            entries = [("reference", REFERENCE_GREY, 7), ("predicted", "C0", 2.5)]
            _legend(
                picture, entries + [("not scored", IGNORED_GREY, 12)] * bool(len(reference.ignore))
            )
    return picture


def _legend(picture: Figure, entries: Sequence[tuple[str, str, float]]) -> None:
    handles = [
        Line2D([], [], label=name, color=colour, linewidth=width) for name, colour, width in entries
    ]
    picture.legend(handles=handles, loc="outside lower right", ncols=len(handles), frameon=False)


def plot_array(array: Array) -> Figure:
    """Where the microphones are, from above and from behind, and how each hears the horizon."""
    colours = matplotlib.colormaps["tab10"](np.arange(array.channels) % 10)
    views = (
        []
        if array.positions is None
        else [("From above", 1, 0, "x, front"), ("From behind", 1, 2, "z, up")]
    )
    with figure(3.4 * (len(views) + 2), 3.8) as picture:
        picture.suptitle(f"{array}: {ambiguity(array)}")
        for place, (title, across, up, label) in enumerate(views, 1):
            assert array.positions is not None
            axes, millimetres = (
                picture.add_subplot(1, len(views) + 2, place),
                1000 * array.positions,
            )
            points = millimetres[:, [across, up]].round(1) + 0.0
            axes.scatter(points[:, 0], points[:, 1], c=colours)
            for turn, point in enumerate(np.unique(points, axis=0)):
                text = ",".join(map(str, np.flatnonzero((points == point).all(1))))
                below = turn % 2 == 0  # so that neighbours' numbers do not run together
                axes.annotate(
                    text, point, (0, -12 if below else 6), textcoords="offset points", ha="center"
                )
            reach = 1.25 * np.abs(millimetres).max()
            axes.set(title=title, xlabel="y, left (mm)", ylabel=f"{label} (mm)", aspect="equal")
            axes.set(xlim=(reach, -reach), ylim=(-reach, reach))
        azimuths = np.arange(361)
        gains = np.abs(array.response(np.stack([azimuths, 0 * azimuths], 1), [1000, 4000]))
        for band, title in enumerate(("Gain at 1 kHz", "Gain at 4 kHz")):
            polar = picture.add_subplot(
                1, len(views) + 2, len(views) + 1 + band, projection="polar"
            )
            polar.set(title=title, theta_offset=np.pi / 2, ylim=(0, 1.1 * gains.max()))
            for channel, colour in enumerate(colours):
                polar.plot(
                    np.radians(azimuths), gains[:, channel, band], color=colour, label=channel
                )
        if not views:
            polar.legend(
                title="channel", loc="center left", bbox_to_anchor=(1.1, 0.5), frameon=False
            )
    return picture
