"""Recordings that do not suit their array are refused, and those that do are not."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from physics import ambix, noise, plane_wave, unit
from scipy.signal import fftconvolve

from seldzoo import UserError, load_array
from seldzoo.arrays.checks import check_recording
from seldzoo.io.audio import Samples
from seldzoo.io.audio_files import AudioFile

RATE = 16000
BURSTS = noise(3, RATE) * (np.arange(3 * RATE) % 4000 < 1000)
HISS = np.random.default_rng(1).normal(0, 0.0005, (4, 3 * RATE))
SQUARE = load_array("respeaker-hat").positions
AS_FORMAT = {
    "foa": np.eye(4),
    "foa-n3d": np.diag([1, *[3**0.5] * 3]),
    "foa-fuma": np.diag([0.5**0.5, 1, 1, 1]) @ np.eye(4)[[0, 3, 1, 2]],
}


def check(samples, array, **options):
    check_recording(Samples(np.asarray(samples), RATE), load_array(array), **options)


def in_a_room(hear, azimuth, elevation):
    rng = np.random.default_rng(0)
    echoes = (
        0.2 * hear(np.roll(BURSTS, rng.integers(100, 1500)), *rng.uniform([-180, -60], [180, 60]))
        for _ in range(12)
    )
    return hear(BURSTS, azimuth, elevation) + sum(echoes) + HISS


def on_the_square(sound, azimuth, elevation):
    return plane_wave(sound, RATE, SQUARE, azimuth, elevation)


@given(
    st.sampled_from(list(AS_FORMAT)), st.integers(-180, 180), st.integers(-60, 60), st.booleans()
)
def test_ambisonics_passes_as_its_own_format(name, azimuth, elevation, is_dry):
    audio = ambix(BURSTS, azimuth, elevation) if is_dry else in_a_room(ambix, azimuth, elevation)
    check(AS_FORMAT[name] @ audio, name)


@pytest.mark.parametrize("name", AS_FORMAT)
def test_the_direction_that_gives_four_equal_channels_is_not_taken_for_capsules(name):
    check(AS_FORMAT[name] @ ambix(BURSTS, 45, 35.3) + HISS, name)


@pytest.mark.parametrize(
    ("true", "stated"),
    [("foa-n3d", "foa"), ("foa-fuma", "foa"), ("foa", "foa-fuma"), ("foa", "foa-n3d")],
)
def test_another_format_is_refused_unless_the_array_is_trusted(true, stated):
    audio = AS_FORMAT[true] @ in_a_room(ambix, 60, 5)
    with pytest.raises(UserError, match=r"times the energy.*--trust-array"):
        check(audio, stated)
    check(audio, stated, trust_array=True)


@pytest.mark.parametrize("name", AS_FORMAT)
def test_raw_capsules_are_no_ambisonics(name):
    with pytest.raises(UserError, match="raw microphones"):
        check(in_a_room(on_the_square, 60, 5), name)


def test_a_loud_standing_wave_or_plain_noise_is_no_evidence_of_a_format():
    audio = ambix(noise(3, RATE), 50, 20)
    audio[3] += np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE)
    check(audio, "foa")
    check(100 * HISS, "foa")


@pytest.mark.parametrize(
    ("array", "channels", "message"),
    [
        ("respeaker-hat", [0, 0, 0, 0], "channels 0, 1, 2, 3 .* copies"),
        ("respeaker-hat", [0, 1, 1, 3], "channels 1, 2 .* copies"),
        ("stereo", [0, 0], "copies"),
        ("respeaker-hat", [0, 1, 4, 3], "channel 2 .* is silent"),
        ("respeaker-usb", [0, 4, 4, 4, 4, 1], "only zeros, while channel 0, 5"),
    ],
)
def test_channels_that_are_no_microphones_are_named(array, channels, message):
    audio = np.vstack([in_a_room(on_the_square, 60, 5), np.zeros(3 * RATE)])
    with pytest.raises(UserError, match=message):
        check(audio[channels], array)


def test_a_dead_dipole_is_refused_but_one_with_the_source_in_its_null_is_not():
    with pytest.raises(UserError, match=r"channel 2 .* is silent"):
        check(in_a_room(ambix, 40, 0) * [[1], [1], [0], [1]], "foa")
    check(ambix(BURSTS, 40, 0), "foa")


def test_a_bump_on_one_microphone_and_a_source_square_to_a_pair_are_no_faults():
    quiet = HISS.copy()
    quiet[1, 20000:24000] += 0.9 * np.sin(np.arange(4000) / 20)
    check(quiet, "respeaker-hat")
    check(on_the_square(BURSTS, 0, 0), "respeaker-hat")


def test_real_capsules_are_refused_as_ambisonics_and_real_ambisonics_is_not(shared):
    takes = sorted(shared.glob("data/recordings/respeaker/*.flac"))
    assert len(takes) == 9
    for take in takes:
        check_recording(AudioFile(take), load_array(take.with_name("array.yaml")))
        with pytest.raises(UserError, match="raw microphones"):
            check_recording(AudioFile(take), load_array("foa"))
    for name, array in (("starss23/clip_foa", "foa"), ("tau2019/split1_ir0_ov1_1_foa", "foa-n3d")):
        check_recording(AudioFile(shared / f"data/recordings/{name}.flac"), load_array(array))
    voice = AudioFile(min(shared.glob("data/sounds/train/speech/*"))).read(0, 3 * RATE)
    for room in shared.glob("data/rooms/openair-foa/*.flac"):
        check(fftconvolve(voice, AudioFile(room).at_rate(RATE).read(), axes=1), "foa-fuma")


@pytest.mark.parametrize(
    ("name", "text", "declared"),
    [
        ("a.amb", b"", "foa-fuma"),
        ("a.wav", b"zTRK1=W\r\nzTRK2=X\r\nzTRK3=Y\r\n", "foa-fuma"),
        ("a.wav", b"T=H3-VR; Rec Mode=AmbiX; Mic Position=Upright", "foa"),
        ("a.wav", b"T=H3-VR; Rec Mode=Ambisonics A;", "a-format"),
    ],
)
def test_a_header_that_names_the_format_is_believed(name, text, declared):
    soundfile.write(name, (AS_FORMAT["foa-n3d"] @ ambix(BURSTS, 60, 5)).T, RATE, format="WAV")
    with open(name, "ab") as file:
        file.write(b"bext" + (700).to_bytes(4, "little") + text.ljust(700, b"\0"))
    check_recording(AudioFile(name), load_array(declared))
    with pytest.raises(UserError, match=f"Give --array {declared}"):
        check_recording(AudioFile(name), load_array("foa-n3d"))


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_an_ogg_of_six_channels_has_no_known_order(subtype):
    ring = 0.04 * unit(np.arange(6) * 60, 0)
    soundfile.write("a.ogg", plane_wave(BURSTS, RATE, ring, 20, 10).T, RATE, subtype)
    with pytest.raises(UserError, match="neither their order"):
        check_recording(AudioFile("a.ogg"), load_array({"microphones": ring.tolist()}))
