"""Ideal microphones at one point: mono, ambisonics, A-format and DCASE's stereo."""

import numpy as np

from seldzoo.arrays.base import Array

# Each channel's weights on (1, x, y, z) of the unit vector towards the source.
W, X, Y, Z = np.eye(4)


class Coincident(Array):
    patterns: np.ndarray

    def __init__(self) -> None:
        self.channels = len(self.patterns)

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        gains = self.patterns[:, 0] + vectors @ self.patterns[:, 1:].T
        return np.repeat(gains[..., None], len(frequencies_hz), -1).astype(complex)


class Mono(Coincident):
    """One microphone. Sounds get a name, and no direction."""

    patterns = np.array([W])


class Foa(Coincident):
    """First-order ambisonics as AmbiX (ACN/SN3D): W, Y, Z, X."""

    patterns = np.array([W, Y, Z, X])


class ZoomH3Vr(Foa):
    """Zoom H3-VR, upright: AmbiX, unless the file's header says FuMa or A-format."""


class FoaN3d(Coincident):
    """First-order ambisonics as ACN/N3D: W, Y, Z, X, with the dipoles 4.8 dB up."""

    patterns = np.array([W, 3**0.5 * Y, 3**0.5 * Z, 3**0.5 * X])


class FoaFuma(Coincident):
    """First-order ambisonics as FuMa: W, X, Y, Z, with W 3 dB down."""

    patterns = np.array([W / 2**0.5, X, Y, Z])


class AFormat(Coincident):
    """Four ideal cardioids in a tetrahedron: FLU, FRD, BLD, BRU."""

    patterns = (W + np.array([X + Y + Z, X - Y - Z, Y - X - Z, Z - X - Y]) / 3**0.5) / 2


class Stereo(Coincident):
    """DCASE 2025's mid-side pair: cardioids that face hard left and right. Not `xy` or `ortf`."""

    patterns = np.array([W + Y, W - Y])


class SecondOrder(Array):
    """Second-order ambisonics as AmbiX (ACN/SN3D): nine channels."""

    order = 2

    def __init__(self) -> None:
        self.channels = (self.order + 1) ** 2

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        from seldzoo.arrays.scattering import degrees, harmonics

        degree = degrees(self.order)
        index = np.arange(self.channels) - degree * (degree + 1)
        signs = (-1.0) ** index  # AmbiX has no Condon-Shortley phase
        gains = harmonics(vectors, self.order) * signs * np.sqrt(4 * np.pi / (2 * degree + 1))
        return np.repeat(gains[..., None], len(frequencies_hz), -1).astype(complex)


class ThirdOrder(SecondOrder):
    """Third-order ambisonics as AmbiX (ACN/SN3D): sixteen channels."""

    order = 3
