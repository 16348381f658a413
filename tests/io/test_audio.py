from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from seldzoo import UserError
from seldzoo.io.audio import Samples
from seldzoo.io.audio_files import AudioFile, find_audio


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


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("size", [0, 4800, 2**31, 2**32 - 1])
def test_a_header_that_was_never_finished_is_read_to_the_last_whole_frame(subtype, size, caplog):
    soundfile.write("a.wav", np.outer(tone(16000), [1, -0.5]), 16000, subtype)
    whole, content = AudioFile("a.wav").read(), bytearray(Path("a.wav").read_bytes())
    at = content.index(b"data") + 4
    content[at : at + 4] = size.to_bytes(4, "little")
    Path("a.wav").write_bytes(content[:-1])
    np.testing.assert_array_equal(AudioFile("a.wav").read(), whole[:, :-1])
    assert "never finished" in caplog.text


def encode(path, codec, samples, layout, rate=48000, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        stream.codec_context.bit_rate = 64000 * len(samples)
        frame = av.AudioFrame.from_ndarray(samples.astype("f"), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mp3", "mp3", "stereo"),
        ("a.opus", "libopus", "quad"),
        ("a.ogg", "libopus", "stereo"),
        ("a.m4a", "aac", "4.0"),
        ("a.MP4", "aac", "stereo"),
        ("a.mov", "pcm_s24le", "4.0"),
    ],
)
def test_any_stretch_of_a_compressed_file_is_in_its_place(name, codec, layout):
    time_s = np.arange(4 * 48000) / 48000
    pitches = [[300], [410], [520], [630]][: len(av.AudioLayout(layout).channels)]
    sweeps = 0.3 * np.sin(2 * np.pi * np.array(pitches) * time_s * (1 + time_s / 8))
    encode(name, codec, sweeps, layout)
    audio = AudioFile(name)
    assert audio.duration_s == pytest.approx(4, abs=0.025)
    for start in (150_001, 0, 77_777, 2000, 186_000):
        errors = audio.read(start, start + 5000) - sweeps[:, start : start + 5000]
        assert errors.std() < 0.03


def test_an_mp3_is_whole_without_a_header_and_truncated_if_it_falls_short_of_one():
    loud_then_quiet = np.outer([1, 1], np.random.default_rng(0).normal(0, 0.1, 48000 * 6))
    encode("bare.mp3", "mp3", loud_then_quiet, "stereo", write_xing="0")
    assert AudioFile("bare.mp3").duration_s == pytest.approx(6, abs=0.06)
    encode("cut.mp3", "mp3", loud_then_quiet, "stereo")
    Path("cut.mp3").write_bytes(Path("cut.mp3").read_bytes()[:60_000])
    with pytest.raises(UserError, match="truncated"):
        AudioFile("cut.mp3")


def test_a_playlist_is_not_followed():
    encode("a.mp3", "mp3", np.zeros((2, 48000)), "stereo")
    Path("list.mp4").write_text("ffconcat version 1.0\nfile a.mp3\n")
    with pytest.raises(UserError, match="cannot be read as audio"):
        AudioFile("list.mp4")


def test_two_oggs_joined_are_not_read_as_the_first():
    for name in ("a.ogg", "b.ogg"):
        soundfile.write(name, tone(16000), 16000)
    Path("a.ogg").write_bytes(Path("a.ogg").read_bytes() + Path("b.ogg").read_bytes())
    with pytest.raises(UserError, match="several Ogg streams"):
        AudioFile("a.ogg")


def test_skipped_files_are_counted(caplog):
    for name in ("a.wav", "a.mp4", "a.csv", "b.MOV", "c.wma", "d.wma"):
        Path(name).touch()
    assert [path.name for path in find_audio(Path())] == ["a.wav", "b.MOV"]
    assert "files skipped: 3 (1 .mp4, 2 .wma)" in caplog.text


def test_a_fingerprint_survives_conversion_and_tells_sparse_recordings_apart():
    click = np.zeros((2, 32000), "int16")
    click[:, 9000], click[1, 30000] = 1000, 7
    for name in ("a.wav", "a.flac"):
        soundfile.write(name, click.T, 16000)
    assert AudioFile("a.wav").fingerprint == AudioFile("a.flac").fingerprint
    assert Samples(click[::-1], 16000).fingerprint != AudioFile("a.wav").fingerprint


@pytest.mark.parametrize("tail", [b"ID3", b"APETAGEX", b""])
def test_a_tag_or_padding_may_follow_a_wav(tail):
    soundfile.write("a.wav", tone(16000), 16000)
    Path("a.wav").write_bytes(Path("a.wav").read_bytes() + tail + bytes(10**5))
    assert AudioFile("a.wav").length == 16000


def test_a_name_that_is_not_utf8_opens():
    soundfile.write(b"caf\xe9.wav", tone(8000), 8000)
    assert AudioFile(next(Path().glob("caf*"))).read().shape == (1, 8000)


def test_a_title_that_is_not_utf8_does_no_harm():
    encode("a.mp3", "mp3", np.full((1, 48000), 0.1), "mono")
    title = b"TIT2\0\0\0\5\0\0\3Gr\xf6\xdf"
    Path("b.mp3").write_bytes(b"ID3\4\0\0\0\0\0\x0f" + title + Path("a.mp3").read_bytes())
    assert AudioFile("b.mp3").length == 48000
