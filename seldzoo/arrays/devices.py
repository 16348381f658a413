"""Arrays that exist as products or in papers. Each maker's own axes are kept."""

import numpy as np

from seldzoo.arrays.box import PHONE_TABLE, Box
from seldzoo.arrays.microphones import Microphones
from seldzoo.core.geometry import to_vectors

EIGENMIKE_RADIUS_M, HEAD_RADIUS_M = 0.042, 0.0875
# fmt: off
EIGENMIKE_DEG = np.array([
    (0, 21), (32, 0), (0, -21), (-32, 0), (0, 58), (45, 35), (69, 0), (45, -35),
    (0, -58), (-45, -35), (-69, 0), (-45, 35), (91, 69), (90, 32), (90, -31), (89, -69),
    (180, 21), (-148, 0), (180, -21), (148, 0), (180, 58), (-135, 35), (-111, 0), (-135, -35),
    (180, -58), (135, -35), (111, 0), (135, 35), (-91, 69), (-90, 32), (-90, -32), (-89, -69),
])
# fmt: on
TETRAHEDRON_DEG = EIGENMIKE_DEG[[5, 9, 25, 21]]


def _metres(millimetres: str) -> list[list[float]]:
    return [[float(value) / 1000 for value in point.split(",")] for point in millimetres.split()]


class Phone(Microphones):
    """Eight microphones on a rigid 140 x 65 x 7 mm phone, held sideways."""

    def __init__(self) -> None:
        positions = "3.5,60,0 3.5,-60,0 -3.5,60,0 -3.5,-60,0 0,70,0 0,-70,0 0,0,32.5 0,0,-32.5"
        super().__init__(_metres(positions), {"box": [0.007, 0.14, 0.065]})
        assert isinstance(self.body, Box)
        self.body.table_path = PHONE_TABLE


class Eigenmike(Microphones):
    """The Eigenmike em32: 32 capsules on a rigid sphere of 4.2 cm radius."""

    capsules_deg = EIGENMIKE_DEG

    def __init__(self) -> None:
        positions = EIGENMIKE_RADIUS_M * to_vectors(*self.capsules_deg.T)
        super().__init__(positions.tolist(), {"sphere": EIGENMIKE_RADIUS_M})


class Tetra(Eigenmike):
    """DCASE's MIC format: Eigenmike capsules 6, 10, 26 and 22."""

    capsules_deg = TETRAHEDRON_DEG


class TutCircular(Microphones):
    """The circle of TUT Sound Events 2018: eight microphones at a radius of 5 cm."""

    def __init__(self) -> None:
        super().__init__((0.05 * to_vectors(np.arange(8) * 45, 0)).tolist())


class Binaural(Microphones):
    """A head or a dummy head, as the left and the right ear on a rigid sphere."""

    def __init__(self) -> None:
        super().__init__([[0, HEAD_RADIUS_M, 0], [0, -HEAD_RADIUS_M, 0]], {"sphere": HEAD_RADIUS_M})


class Board(Microphones):
    """A flat device, whose recordings may hold other channels around its microphones."""

    millimetres: str
    first_channel = 0

    def __init__(self) -> None:
        positions = _metres(self.millimetres)
        channels = range(self.first_channel, self.first_channel + len(positions))
        super().__init__(positions, channels=list(channels))
        self.recorded_channels = self.recorded_channels or len(positions)


class RespeakerHat(Board):
    """ReSpeaker 4-Mic HAT: a flat square."""

    millimetres = "-40.5,0 0,40.5 40.5,0 0,-40.5"


class RespeakerUsb(Board):
    """ReSpeaker USB Mic Array: a flat square, in channels 1 to 4 of 6."""

    millimetres = "-32,0 0,-32 32,0 0,32"
    first_channel = 1
    recorded_channels = 6


class RespeakerXvf3800(Board):
    """ReSpeaker XVF3800 with its six-channel firmware: a flat square, in channels 2 to 5 of 6."""

    millimetres = "33,-33 33,33 -33,33 -33,-33"
    first_channel = 2
    recorded_channels = 6


class Respeaker6(Board):
    """ReSpeaker 6-Mic: a flat hexagon, in the first 6 channels of 8."""

    millimetres = "-23.2,40.1 -46.3,0 -23.2,-40.1 23.2,-40.1 46.3,0 23.2,40.1"
    recorded_channels = 8


class Respeaker7(Board):
    """ReSpeaker 7-mic: a flat hexagon and its centre, in the first 7 channels of 8."""

    millimetres = "0,0 -16,27.7 -32,0 -16,-27.7 16,-27.7 32,0 16,27.7"
    recorded_channels = 8


class Uma8(Board):
    """miniDSP UMA-8: a flat hexagon and its centre, in the first 7 channels of 8."""

    millimetres = "0,0 0,43 37,21 37,-21 0,-43 -37,-21 -37,21"
    recorded_channels = 8


class Uma16(Board):
    """miniDSP UMA-16: a flat grid of four by four."""

    millimetres = (
        "21,-63 63,-63 21,-21 63,-21 21,21 63,21 21,63 63,63 "
        "-63,63 -21,63 -63,21 -21,21 -63,-21 -21,-21 -63,-63 -21,-63"
    )


class Xmos7(Board):
    """XMOS's circular microphone board: a flat hexagon and its centre, in 7 channels of 8."""

    millimetres = "0,0 -22,-37 -43,0 -22,37 22,37 43,0 22,-37"
    recorded_channels = 8


class MatrixCreator(Board):
    """MATRIX Creator: a flat ring of eight."""

    millimetres = (
        "20.091,-48.504 -20.091,-48.504 -48.504,-20.091 -48.504,20.091 "
        "-20.091,48.504 20.091,48.504 48.504,20.091 48.504,-20.091"
    )


class MatrixVoice(Board):
    """MATRIX Voice: a flat ring of seven and its centre."""

    millimetres = (
        "0,0 -38.133,3.576 -20.980,32.043 11.971,36.381 "
        "35.908,13.323 32.805,-19.767 4.999,-37.972 -26.571,-27.584"
    )


class PlaystationEye(Board):
    """PlayStation Eye: four microphones in a line from right to left."""

    millimetres = "0,-30 0,10 0,-10 0,30"
