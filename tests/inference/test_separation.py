from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from physics import ambix, noise, plane_wave

import seldzoo
from seldzoo import Events, UserError
from seldzoo.inference.spatial_filter import _inverted
from seldzoo.scenes import SceneSettings, Simulator, SoundBank
from seldzoo.scenes.banks import EMBEDDED


def si_sdr(estimate, reference):
    target = reference * (estimate @ reference) / (reference @ reference)
    return 10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2))


def sound(name, seconds, rate=16000):
    clip = soxr.resample(*soundfile.read(EMBEDDED / f"sounds/test/{name}.ogg"), rate)
    return np.resize(0.05 * clip / clip.std(), round(seconds * rate))


def placed(seconds, *azimuths):
    count = len(azimuths)
    return Events([0] * count, seconds, "a", azimuth=azimuths, elevation=0, track=range(count))


@given(st.integers(1, 8), st.integers(0, 99))
def test_inverses_and_determinants_are_lapacks(size, seed):
    waves = np.random.default_rng(seed).normal(size=(3, size, 20, 2)) @ [1, 1j]
    inverses, logs = _inverted(matrices := waves @ waves.conj().mT)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices), atol=1e-9)
    np.testing.assert_allclose(logs, np.linalg.slogdet(matrices)[1])


@pytest.mark.parametrize(("name", "rate"), [("foa", 44100), ("tetra", 8000), ("em32", 16000)])
def test_two_plane_waves_come_apart_at_their_own_level_across_blocks(name, rate):
    array, dry = (
        seldzoo.load_array(name),
        [sound(n, 7, rate) for n in ("speech/cori00", "water/03")],
    )
    gains = array.response([[30, 0], [-80, 0]], np.fft.rfftfreq(7 * rate, 1 / rate))
    images = np.fft.irfft(np.fft.rfft(dry)[:, None] * gains)
    mixture = images.sum(0) + np.random.default_rng(0).normal(0, 3e-4, images.shape[1:])
    found = seldzoo.separate(mixture, placed(7, 34, -77), rate, array)
    for track, image in enumerate(images[:, 0]):
        assert np.sum((found[track] - image) ** 2) < 0.125 * np.sum(image**2)


def test_a_lone_source_is_channel_zero_while_it_sounds_and_else_silent():
    audio = ambix(noise(20, 16000), 10, 0)
    events = Events([3], [15], "a", azimuth=10, elevation=0, track=4)
    (track, own), *others = seldzoo.separate(audio, events, 16000, "foa").items()
    assert (track, others, len(own)) == (4, [], 320000)
    np.testing.assert_allclose(own[48000:240000], audio[0, 48000:240000], atol=1e-6)
    assert not own[:32000].any() and not own[272000:].any()


def test_a_moving_source_stays_one_signal():
    voice, water = sound("speech/cori00", 6), sound("water/03", 6)
    path, start = np.linspace(-60, 60, 60), 0.1 * np.arange(60)
    audio = np.hstack([*map(ambix, np.split(voice, 60), path, [0] * 60)]) + ambix(water, 170, 0)
    moving = Events(start, start + 0.1, "a", azimuth=path, elevation=0, track=1)
    found = seldzoo.separate(audio, Events.concatenate([placed(6, 170), moving]), 16000, "foa")
    assert si_sdr(found[1], voice) > 9


def test_it_gains_in_a_room_and_the_simulator_gives_each_source_alone():
    settings = SceneSettings(
        **{"duration_s": 12, "max_sources": 2, "crowded_share": 1, "moving_share": 0},
        **{"snr_db": (40, 40), "interferers_per_minute": 0, "rt60_s": (0.4, 0.4)},
    )
    simulator = Simulator(seldzoo.load_array("tetra"), SoundBank(), settings, 16000, seed=1)
    audio, events, stems = simulator.scene_with_stems(0, "test")
    assert si_sdr(stems.sum(0), audio[0]) > 30
    found = seldzoo.separate(audio, events, 16000, "tetra")
    gains = [si_sdr(found[at], stems[at]) - si_sdr(audio[0], stems[at]) for at in (0, 1)]
    assert np.mean(gains) > 5


def test_files_are_written_once():
    positions = seldzoo.load_array("respeaker-hat").positions
    audio = plane_wave(noise(1.03, 16000), 16000, positions, 0, 0)
    paths = seldzoo.separate(audio, placed(1, 0, 90), 16000, "respeaker-hat", out="tracks")
    assert paths == {0: Path("tracks/track0.flac"), 1: Path("tracks/track1.flac")}
    assert soundfile.read(paths[0])[0].shape == (16480,)
    with pytest.raises(UserError, match="it exists"):
        seldzoo.separate(audio, placed(1, 0), 16000, "respeaker-hat", out="tracks")
