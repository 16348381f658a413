from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from seldzoo import UserError
from seldzoo.io.audio import AudioFile, Samples


def tone(rate, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


@given(st.sampled_from([8000, 22050, 44100, 48000]), st.integers(2000, 15000), st.integers(1, 6000))
def test_a_resampled_piece_is_that_piece_of_the_same_tone(rate, start, length):
    piece = Samples(tone(rate)[None], rate).at_rate(24000).read(start, start + length)
    np.testing.assert_allclose(piece[0], tone(24000)[start : start + length], atol=1e-4)


def test_reading_beyond_the_ends_gives_silence():
    audio = Samples(np.ones((1, 3)), 8000)
    assert audio.read(-2, 5).tolist() == [[0, 0, 1, 1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("name", "format", "subtype"),
    [
        ("a.wav", "WAV", "PCM_16"),
        ("é b.WAV", "WAV", "PCM_24"),
        ("a.wav", "RF64", "PCM_32"),
        ("a.wav", "WAV", "FLOAT"),
        ("a.flac", "FLAC", "PCM_16"),
    ],
)
def test_every_encoding_reads_the_same_and_is_noticed_when_cut(tmp_path, name, format, subtype):
    path = tmp_path / name
    soundfile.write(path, tone(16000, 3), 16000, subtype, format=format)
    np.testing.assert_allclose(AudioFile(path).read()[0], tone(16000, 3), atol=1e-4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="truncated"):
        AudioFile(path).read()


def test_a_nan_sample_is_named_with_its_time(tmp_path):
    samples = tone(8000)
    samples[4000] = np.nan
    soundfile.write("a.wav", samples, 8000, "FLOAT")
    with pytest.raises(UserError, match=r"a\.wav: a sample at 0\.50 s is NaN"):
        AudioFile("a.wav").read()


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_a_cut_ogg_is_noticed(subtype, kept):
    soundfile.write("a.ogg", np.random.default_rng(0).normal(0, 0.1, 64000), 16000, subtype)
    assert AudioFile("a.ogg").duration_s == 4
    content = Path("a.ogg").read_bytes()
    Path("a.ogg").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(UserError, match="truncated"):
        AudioFile("a.ogg")


@pytest.mark.parametrize(
    ("size", "opens"), [(0, False), (4000, False), (3 * 10**9, False), (2**32 - 1, True)]
)
def test_a_wav_header_may_leave_its_size_open_but_not_misstate_it(size, opens):
    soundfile.write("a.wav", tone(16000), 16000)
    content = bytearray(Path("a.wav").read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    Path("a.wav").write_bytes(content)
    with nullcontext() if opens else pytest.raises(UserError, match="truncated"):
        assert AudioFile("a.wav").length == 16000


@pytest.mark.parametrize("tail", [b"ID3", b"APETAGEX", b""])
def test_a_tag_or_padding_may_follow_a_wav(tail):
    soundfile.write("a.wav", tone(16000), 16000)
    Path("a.wav").write_bytes(Path("a.wav").read_bytes() + tail + bytes(10**5))
    assert AudioFile("a.wav").length == 16000


def test_a_name_that_is_not_utf8_opens():
    soundfile.write(b"caf\xe9.wav", tone(8000), 8000)
    assert AudioFile(next(Path().glob("caf*"))).read().shape == (1, 8000)
