"""Figures in the project's style, and the picture of an array."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.io.files import PathLike, write_bytes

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
