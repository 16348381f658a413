"""The picture and the report of a recording. The report is opened in a real browser."""

import base64
import io
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from physics import ambix
from playwright.sync_api import sync_playwright

from seldzoo import Events, load_array
from seldzoo.io.audio import Samples
from seldzoo.reports.recording import write_report
from seldzoo.reports.spectrogram import spectrogram
from seldzoo.reports.timeline import plot_recording

NASTY = "</script><img src=x onerror=alert(1)>"
TIME_S = np.arange(20 * 16000) / 16000
SPANS = {300: [(1, 5), (14, 18)], 2000: [(3, 8)]}  # by pitch


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def tone(hertz):
        sounds = sum((start <= TIME_S) & (end > TIME_S) for start, end in SPANS[hertz])
        return 0.01 * np.sin(2 * np.pi * hertz * TIME_S) * sounds

    audio = ambix(tone(300), 90, 0) + ambix(tone(2000), 180, 0)
    audio += np.random.default_rng(0).normal(0, 1e-4, audio.shape)
    events = Events(
        *([1, 3, 14], [5, 8, 18], ["hum", NASTY, "hum"]),
        **{"azimuth": [90, 180, 90], "elevation": 0, "track": [4, 7, 4], "duration_s": 20},
    )
    path = tmp_path_factory.mktemp("report") / "a.html"
    write_report(path, NASTY, Samples(audio, 16000), load_array("foa"), events)
    return path


def test_each_source_is_alone_in_its_audio(report):
    sounds = dict(re.findall(r'id="sound-(\w+)">(.*?)<', report.read_text()))
    for name, low_share in (("all", 8 / 13), ("0", 1), ("1", 0)):
        with av.open(io.BytesIO(base64.b64decode(sounds[name]))) as file:
            samples = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        power = np.abs(np.fft.rfft(samples)) ** 2
        low = power[: len(power) // 24].sum() / power.sum()
        assert low == pytest.approx(low_share, abs=0.1 if name == "all" else 0.02)
        assert np.abs(samples).max() > 0.3


def test_in_a_browser_it_seeks_lights_up_and_plays_one_source(report):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        page, faults, asked = driver.chromium.launch(executable_path=program).new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda request: asked.append(request.url[:4]))
        page.goto(report.as_uri())
        assert page.inner_text("h1") == NASTY and NASTY in page.inner_text("#list")

        def lit_at(time_s):
            width = page.locator("canvas").bounding_box()["width"] - 130
            page.click("canvas", position={"x": 130 + width * time_s / 20, "y": 50})
            assert page.evaluate("now()") == pytest.approx(time_s, abs=0.1)
            return page.locator("#above .sounding").all_text_contents()

        assert [[each.strip() for each in lit_at(at)] for at in (2, 4, 10)] == [
            ["4"],
            ["7", "4"],
            [],
        ]
        left, behind = (page.locator(f"#above [data-source='{n}']").bounding_box() for n in "01")
        assert left["x"] < behind["x"] - 80 and left["y"] < behind["y"] - 80
        page.locator(".alone").first.click()
        page.wait_for_function("now() > 13.5")  # the pause is skipped
        assert 8 < page.evaluate("player.duration") < 13
        page.click("#play")
        assert [each.strip() for each in lit_at(4)] == ["4"]
    assert not faults and set(asked) <= {"file", "data", "blob"}


def test_a_click_shows_in_the_spectrogram_of_a_long_recording():
    audio = np.random.default_rng(0).normal(0, 1e-4, (1, 600 * 16000)).astype("f4")
    audio[0, 2_400_777:2_401_100] *= 1000
    assert spectrogram(Samples(audio, 16000), 100)[0].mean(0).argmax() == 25


def test_the_picture_colours_by_source_and_keeps_a_talker_behind_in_one_place():
    start = np.arange(40) / 10
    behind = Events(start, start + 0.1, "speech", azimuth=np.resize([179, -179], 40), track=0)
    events = Events.concatenate([behind, Events([900], 900.1, "speech", azimuth=30, track=1)], 1000)
    picture = plot_recording(Samples(np.zeros((1, 4_000_000)), 4000), events)
    lines = next(each for each in picture.axes if "azimuth" in each.get_ylabel()).collections[-1]
    ends = np.array(lines.get_segments())
    assert np.ptp(ends[:40, :, 1]) == 2 and np.ptp(ends[40, :, 0]) > 2
    assert len(np.unique(lines.get_colors(), axis=0)) == 2


def test_a_long_list_of_events_waits_to_be_asked_for(cli):
    hiss = np.random.default_rng(0).normal(0, 1, (5, 48 * 16000))
    bursts = 0.1 * hiss[0] * (np.arange(48 * 16000) % 32000 < 4000)
    soundfile.write("a.wav", (ambix(bursts, 50, 0) + 0.001 * hiss[1:]).T, 16000)
    line = "predict a.wav --array foa --checkpoint srp-phat"
    count = len(cli(f"{line} --json --format raven --out .")["events"])
    assert f"--events lists all {count} events" in cli(line) and "Events" not in cli(line)
    assert len(cli(f"{line} --events").splitlines()) > count >= 24
    assert "\t8000\t" in Path("a.Table.1.selections.txt").read_text()
