"""Microphones on a rigid box, whose scattering is solved once and kept as a table.

`python -m seldzoo.arrays.box` remakes the phone's table.
"""

import logging
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from seldzoo.arrays.base import free_field
from seldzoo.core.geometry import SPEED_OF_SOUND
from seldzoo.io import cache
from seldzoo.io.files import atomic, digest, file_digest

PHONE_TABLE = Path(__file__).with_name("phone.npz")
FINEST_PANEL_M = 0.0033
MOST_PANELS = 2600
FREQUENCY_STEPS = 96
QUANTUM = 1 / 2048  # of the stored coefficients


def box_octant(size_m: np.ndarray, panel_m: float) -> np.ndarray:
    """Corners (panel, 4, xyz) of one octant. Panels narrow towards the edges, as the field does."""
    half = size_m / 2
    steps = [np.linspace(0, 1, max(3, round(length / panel_m) + 1)) for length in half]
    ticks = [(step + np.sin(step * np.pi / 2)) / 2 * h for step, h in zip(steps, half, strict=True)]
    faces = []
    for axis in range(3):
        lines = [half[[axis]] if other == axis else ticks[other] for other in range(3)]
        faces.append(grid_panels(np.stack(np.meshgrid(*lines, indexing="ij"), -1).squeeze(axis)))
    return np.concatenate(faces)


def grid_panels(grid: np.ndarray) -> np.ndarray:
    """The cells (panel, 4, xyz) of a grid of points (row, column, xyz)."""
    corners = (grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:])
    return np.stack(corners, 2).reshape(-1, 4, 3)


class Box:
    """A rigid box centred on the origin; `positions` are moved onto its surface."""

    def __init__(self, size_m: np.ndarray, positions: np.ndarray) -> None:
        self.size_m, half = size_m, size_m / 2
        self.positions = positions.clip(-half, half)
        rows, face = np.arange(len(positions)), (half - np.abs(self.positions)).argmin(1)
        self.positions[rows, face] = np.copysign(half[face], positions[rows, face])
        self.radius_m = float(np.linalg.norm(half))
        self.reach_s = 4 * self.radius_m / SPEED_OF_SOUND
        self.table_path: Path | None = None

    def write_table(self, path: Path) -> None:
        from seldzoo.arrays.scattering import solve

        logging.getLogger(__name__).info("Solving how the box scatters sound; this is cached.")
        area = 2 * (self.size_m * np.roll(self.size_m, 1)).sum()
        panel_m = max(FINEST_PANEL_M, (area / MOST_PANELS) ** 0.5)
        # Four panels to a wavelength, and no more harmonics than a small table holds.
        top_hz = min(24000, SPEED_OF_SOUND / (4 * panel_m), 8 * SPEED_OF_SOUND / self.radius_m)
        frequencies_hz = np.linspace(0, top_hz, FREQUENCY_STEPS + 1)
        table = solve(box_octant(self.size_m, panel_m), self.positions, frequencies_hz)
        parts = np.stack([table.real, table.imag]).transpose(3, 2, 0, 1)
        with atomic(path) as partial:
            quanta = np.ascontiguousarray((parts / QUANTUM).round(), np.int16)
            np.savez_compressed(partial, top_hz=top_hz, quanta=quanta)

    @cached_property
    def _table(self) -> tuple[float, np.ndarray]:
        """The highest solved frequency, and coefficients (harmonic, channel, frequency)."""
        code = [file_digest(PHONE_TABLE.with_name(name)) for name in ("box.py", "scattering.py")]
        key = digest(self.size_m.tolist(), self.positions.tolist(), code)
        path = self.table_path or cache.cached("arrays", f"{key}.npz", self.write_table)
        with np.load(path) as stored:
            parts = stored["quanta"] * np.float32(QUANTUM)
            return float(stored["top_hz"]), parts[:, :, 0] + 1j * parts[:, :, 1]

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        from seldzoo.arrays.scattering import harmonics

        top_hz, table = self._table
        solved_hz, spline = _spline(top_hz, tuple(frequencies_hz.tolist()))
        basis = harmonics(vectors, round(len(table) ** 0.5) - 1).astype(np.float32)
        gains = (basis @ table.reshape(len(table), -1).view(np.float32)).view(np.complex64)
        # Without the free-field delay the response is smooth, and can be held above the table.
        shading = gains.reshape(len(vectors), -1, len(solved_hz))
        shading = shading * free_field(-vectors, self.positions, solved_hz)
        return shading @ spline * free_field(vectors, self.positions, frequencies_hz)


@lru_cache(maxsize=16)
def _spline(top_hz: float, frequencies_hz: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The solved frequencies, and the matrix (solved, f) that interpolates between them."""
    from scipy.interpolate import CubicSpline

    solved_hz = np.linspace(0, top_hz, FREQUENCY_STEPS + 1)
    spline = CubicSpline(solved_hz, np.eye(len(solved_hz)), axis=1)
    return solved_hz, spline(np.minimum(frequencies_hz, top_hz)).astype(complex)


if __name__ == "__main__":
    from seldzoo.arrays.devices import Phone

    Phone().body.write_table(PHONE_TABLE)  # type: ignore[union-attr]
