import sys
from itertools import islice
from types import SimpleNamespace
from unittest.mock import MagicMock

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


def test_live_audio_that_is_lost_is_reported_with_its_time(monkeypatch, caplog):
    source, block = MagicMock(), np.ones(160, "f").tobytes()
    source.__enter__().read.side_effect = [(block, False), (block, True), ValueError("unplugged")]
    driver = SimpleNamespace(RawInputStream=lambda *_, **__: source, PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", driver)
    assert np.hstack([*islice(pcm.live("usb", 16000, 1), 2)]).shape == (1, 320)
    assert "audio was lost at 0.01 s" in caplog.text
