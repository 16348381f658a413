"""Scattering by a rigid body: a boundary element solver with constant panels.

The body has three mirror planes, so one octant of it is meshed, and the problem falls into eight
small ones. The result is each microphone's response in real spherical harmonics of direction.
"""

import itertools

import numpy as np
from scipy import linalg, special

from seldzoo.arrays.sphere import series_order
from seldzoo.core.geometry import SPEED_OF_SOUND, to_angles

MIRRORS = np.array(list(itertools.product([1, -1], repeat=3)))
PARITIES = linalg.hadamard(8)  # the sign of each symmetry class under each of MIRRORS
INNER_POINTS = 24


def harmonics(vectors: np.ndarray, order: int) -> np.ndarray:
    """Orthonormal real spherical harmonics (n, (order + 1)²) of vectors (n, xyz)."""
    azimuth, elevation = np.radians(to_angles(vectors)).T
    degree = degrees(order)
    index = np.arange(len(degree)) - degree * (degree + 1)
    legendre = special.sph_legendre_p_all(order, order, np.pi / 2 - elevation)[0]
    turns = np.arange(-order, order + 1)[:, None]
    waves = np.sqrt(1 + (turns != 0)) * np.cos(turns * azimuth + (turns < 0) * np.pi / 2)
    return (legendre[degree, np.abs(index)] * waves[index + order]).T


def degrees(order: int) -> np.ndarray:
    return np.repeat(np.arange(order + 1), 2 * np.arange(order + 1) + 1)


def _solid_angles(points: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """The static double layer (point, panel): signed solid angles as fractions of a sphere."""

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("...i,...i", first, second)

    total = np.zeros((len(points), len(panels)))
    for corners in ((0, 1, 2), (0, 2, 3)):
        a, b, c = (panels[:, corner] - points[:, None] for corner in corners)
        la, lb, lc = (np.sqrt(dot(edge, edge)) for edge in (a, b, c))
        volume = dot(a, np.cross(b, c))
        spread = la * lb * lc + dot(a, b) * lc + dot(a, c) * lb + dot(b, c) * la
        # A panel adds nothing at a point in its own plane.
        total -= np.where(np.abs(volume) < 1e-18, 0, np.arctan2(volume, spread)) / (2 * np.pi)
    return total


def solve(octant: np.ndarray, microphones: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
    """Coefficients (f, microphone, harmonic) of the response to a plane wave.

    Args:
        octant: Corners (panel, 4, xyz) of the flat panels with x, y, z >= 0 of a convex body.
        microphones: Positions (microphone, xyz) on or outside the body.
        frequencies_hz: Where to solve.
    """
    centres = octant.mean(1)
    normals = np.cross(octant[:, 2] - octant[:, 0], octant[:, 3] - octant[:, 1])
    outward = np.sign((normals * centres).sum(1))
    # The field must also vanish at points inside, which removes the false interior resonances.
    rng = np.random.default_rng(0)
    inner = rng.choice(centres, INNER_POINTS) * rng.uniform(0.2, 0.85, (INNER_POINTS, 3))
    points = np.concatenate([centres, inner, microphones])
    panels, tested = len(centres), len(centres) + len(inner)

    static = np.stack([outward * _solid_angles(points * mirror, octant) for mirror in MIRRORS])
    metres = np.linalg.norm((points * MIRRORS[:, None])[:, :, None] - centres, axis=-1)
    exposure = 1 + static.sum((0, 2))  # 1 outside, 1/2 on a face, 0 inside

    sources = np.concatenate([(points[:tested] * MIRRORS[:, None]).reshape(-1, 3), microphones])
    radii, radius_of = np.unique(np.linalg.norm(sources, axis=1), return_inverse=True)
    wavenumbers = 2 * np.pi * frequencies_hz / SPEED_OF_SOUND
    highest = series_order(wavenumbers.max() * radii.max())
    basis = harmonics(sources, highest).T
    table = np.zeros((len(wavenumbers), len(microphones), len(basis)), np.complex64)

    for row, k in zip(table, wavenumbers, strict=True):
        layer = np.tensordot(PARITIES, static * (1 + 1j * k * metres) * np.exp(-1j * k * metres), 1)
        systems = np.eye(tested, panels) * exposure[:panels] - layer[:, :tested]
        adjoints = systems.conj().swapaxes(1, 2)
        # By reciprocity one solve for each microphone serves every direction.
        solved = systems @ np.linalg.solve(adjoints @ systems, layer[:, tested:].conj().mT)
        weights = np.tensordot(PARITIES, solved.conj(), 1).reshape(-1, len(microphones)) / 8
        weights = np.concatenate([weights, np.eye(len(microphones))]) / exposure[tested:]

        order = series_order(k * radii.max())
        degree = degrees(order)
        bessel = special.spherical_jn(np.arange(order + 1)[:, None], k * radii)[:, radius_of]
        waves = basis[: len(degree)] * bessel[degree]
        sums = (waves @ np.ascontiguousarray(weights).view(float)).view(complex)
        row[:, : len(degree)] = 4 * np.pi * 1j**degree * sums.T
    return table
