import sys
from itertools import islice
from types import SimpleNamespace
from unittest.mock import MagicMock, PropertyMock

import numpy as np
import pytest

from seldzoo.io import pcm


@pytest.mark.parametrize(
    ("name", "hex"),
    [
        ("s16le", "0040 00e0"),
        ("S24_3LE", "000040 0000e0"),
        ("S24_LE", "00004000 0000e000"),
        ("S32_LE", "00000040 000000e0"),
        ("f32le", "0000003f 000080be"),
    ],
)
def test_each_encoding_has_its_full_scale(name, hex):
    samples = pcm.decode(bytes.fromhex(hex + "01"), pcm.encoding_named(name), 2)
    assert samples.tolist() == [[0.5], [-0.25]]


def test_live_audio_that_is_lost_counts_as_silence(monkeypatch, caplog):
    source, block = MagicMock(), np.ones(160, "f").tobytes()
    card = source.__enter__()
    card.read.side_effect = [(block, False), (block, True), (block, False), ValueError("unplugged")]
    # The second block comes 50 ms late, with 10 ms more waiting behind it.
    type(card).time = PropertyMock(side_effect=[7.01, 7.07, 7.07])
    type(card).read_available = PropertyMock(side_effect=[0, 160, 0])
    driver = SimpleNamespace(RawInputStream=lambda *_, **__: source, PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", driver)
    heard = np.hstack([*islice(pcm.live("usb", 16000, 160, 1), 4)])
    assert heard[0].tolist() == [1] * 160 + [0] * 640 + [1] * 320
    assert "0.04 s of audio were lost at 0.01 s" in caplog.text
