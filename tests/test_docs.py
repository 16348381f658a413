"""Runs the manual's commands and snippets, page by page, with training cut to one step."""

import glob
import io
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import wandb
from physics import plane_wave, unit

from seldzoo.cli import main
from seldzoo.scenes.banks import EMBEDDED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
CARDS = sorted(ROOT.glob("checkpoints/*/README.md"))
# These need the network, the official weights, or a package that the page has you install.
NOT_HERE = ("seldzoo download", "seldzoo import", "my-backbone")
MY_ARRAY = "microphones: [[0.03, 0, 0], [0, 0.03, 0], [-0.03, 0, 0], [0, -0.03, 0]]"
SMALL = ["--data.minutes", "0.6", "--data.scene.duration_s", "6"]


@pytest.fixture(scope="module")
def home(tmp_path_factory, foa_folder):
    """The files that the pages speak of."""
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(foa_folder, home / "my_recordings")
    for name in ("speech", "siren", "bell"):
        shutil.copytree(EMBEDDED / "sounds/train" / name, home / "my_sounds" / name)
    (home / "my.yaml").write_text(MY_ARRAY)
    line = "simulate --array foa --layout dcase --minutes 0.8 --scene.duration_s 4 --out"
    assert main([*line.split(), str(home / "STARSS23")]) == 0
    (home / "STARSS23/classes.txt").unlink()
    line = "simulate --array foa --layout dcase --minutes 0.3 --scene.duration_s 4 --seed 1 --out"
    assert main([*line.split(), str(home / "synthetic")]) == 0
    for name in ("references", "predictions"):
        shutil.copytree(home / "STARSS23/metadata_dev", home / name)
    shutil.copy(next(foa_folder.glob("test/*.wav")), home / "talk.wav")
    for name, channels in (("meeting", 6), ("my_take", 4)):
        noise = np.random.default_rng(0).uniform(-0.1, 0.1, (16000, channels))
        soundfile.write(home / f"{name}.wav", noise, 16000)
    (home / "takes").mkdir()
    voice, ring = (
        soundfile.read(EMBEDDED / "sounds/test/speech/cori00.ogg")[0],
        0.03 * unit(np.arange(4) * 90, 0),
    )
    for name, azimuth in (("front", 0), ("left", 90)):
        take = plane_wave(np.pad(voice, 4000), 16000, ring, azimuth, 0).T / 2
        soundfile.write(
            home / f"takes/{name}.wav",
            take + np.random.default_rng(0).normal(0, 0.002, take.shape),
            16000,
        )
    return home


def run_command(line, monkeypatch):
    before, _, rest = line.rpartition("seldzoo ")
    words = [
        path for word in shlex.split(rest) for path in ("*" in word and glob.glob(word)) or [word]
    ]
    for name, value in re.findall(r"([A-Z_]+)=(\w+)", before):
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(bytes(100_000))))
    if words[0] in ("fit", "crossval"):
        words += ["--trainer.max_steps", "1"]
    if words[0] in ("fit", "crossval", "test") and not {"--data.root", "--config"} & {*words}:
        words += SMALL
    if words[0] == "simulate" or (words[0] == "compare" and "my.yaml" in words):
        words += ["--minutes", "0.5"]
    if "--int8" in words:
        words += ["--audio", "my_take.wav"]
    assert main(words) == 0, line


@pytest.mark.parametrize(
    "page", [each for each in PAGES if each.stem != "benchmarks"], ids=lambda page: page.stem
)
def test_a_page_runs(page, home, phone_run, monkeypatch, request):
    shutil.copytree(home, ".", dirs_exist_ok=True)
    Path("runs/block-detector-1").mkdir(parents=True)
    shutil.copy(phone_run / "detector.safetensors", "runs/block-detector-1/model.safetensors")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    request.addfinalizer(wandb.teardown)
    names = {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python" and "my-backbone" not in block:
            exec(compile(block, page.name, "exec"), names)
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            if "seldzoo " in line and not any(word in line for word in NOT_HERE):
                run_command(line, monkeypatch)


@pytest.mark.parametrize("page", PAGES + CARDS, ids=lambda page: f"{page.parent.name}/{page.stem}")
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_api_reference_is_that_of_todays_docstrings():
    """If this fails, run tools/api_reference.py."""
    assert (
        runpy.run_path(str(ROOT / "tools/api_reference.py"))["page"]()
        == (ROOT / "docs/api.md").read_text()
    )
