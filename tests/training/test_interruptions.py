"""Kills, signals and full disks."""

import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
import yaml

import seldzoo
from seldzoo import registry
from seldzoo.cli import main
from seldzoo.training.callbacks import Phase


def same_weights(*folders):
    first, second = (seldzoo.load(folder).state_dict() for folder in folders)
    return all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_says_so_and_resumes_to_the_same_weights(cli, phone_folder, stop, status):
    line = f"fit --model flat --data.root {phone_folder} --trainer.max_epochs 8 --out"
    words = [sys.executable, "-m", "seldzoo", *line.split(), "broken"]

    def hear_ctrl_c():  # a background job inherits it as ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as fit:
        while not Path("broken/history.csv").exists() and fit.poll() is None:
            time.sleep(0.01)
        fit.send_signal(stop)
        try:
            assert "Traceback" not in fit.communicate(timeout=60)[1]
        finally:
            fit.kill()
    assert fit.returncode == status
    cli("fit --resume --out broken")
    cli(line, "whole")
    assert same_weights("whole", "broken")


@pytest.mark.parametrize(
    ("data", "trainer"),
    [
        ({}, {"max_steps": 5}),
        ({"fresh": True}, {"max_epochs": 3}),
    ],
)
def test_a_step_limit_and_fresh_scenes_resume_too(monkeypatch, data, trainer):
    data = {"minutes": 0.8, "scene": {"duration_s": 8}} | data

    def interrupt(phase, trainer, *_):
        if trainer.current_epoch == 1:
            raise InterruptedError

    whole = seldzoo.fit("block-localizer", data, trainer=trainer, out="whole", report=False)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Phase, "on_before_backward", interrupt)
        seldzoo.fit("block-localizer", data, trainer=trainer, out="broken", report=False)
    for _ in range(2):  # the second time, nothing is left to do
        resumed = seldzoo.fit(out="broken", resume=True, report=False)
        assert [row["step"] for row in resumed.history] == [row["step"] for row in whole.history]
        assert same_weights("whole", "broken")


def test_folds_do_not_depend_on_how_the_folder_is_named(phone_folder):
    Path("link").symlink_to(phone_folder)
    first, second = (
        [
            each.audio.path.name
            for each in registry.data.create("recordings", root=root, fold=2).recordings("val")
        ]
        for root in (phone_folder, "link")
    )
    assert first == second


def test_a_run_resumes_although_options_were_added_since(cli):
    cli(
        "fit --model swift --data.minutes 0.2 --data.scene.duration_s 4 --trainer.max_epochs 1 --out run"
    )
    saved = yaml.safe_load(Path("run/config.yaml").read_text())
    del saved["model"]["head"]["seeds"], saved["data"]["scene"]["crowded_share"]
    Path("run/config.yaml").write_text(yaml.safe_dump(saved))
    assert main(["fit", "--resume", "--out", "run", "--model.head.seeds", "4"]) == 2
    cli("fit --resume --out run --trainer.max_epochs 2")
    assert len(Path("run/history.csv").read_text().splitlines()) == 3


@contextmanager
def files_of_at_most(size):
    """Writes beyond this size fail as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("line", "size", "file"),
    [
        ("simulate --array foa --minutes 1 --out out", 10**5, ".wav"),
        ("fit --model flat --data.root DATA --out out", 10**5, "model.safetensors"),
        ("fit --model flat --data.root DATA --out out", 3 * 10**6, "model.ckpt"),
        ("export --checkpoint flat-phone --out out/a.onnx", 10**5, "a.onnx"),
        ("predict DATA/test --checkpoint flat-phone --out out --plot", 10**4, ".png"),
    ],
)
def test_a_full_disk_is_named_and_leaves_no_partial_file(
    phone_folder, capsys, monkeypatch, line, size, file
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # which would be cut short too
    with files_of_at_most(size):
        status = main(line.replace("DATA", str(phone_folder)).split())
    assert status == 2
    assert f"{file}: File too large" in capsys.readouterr().err
    assert all(path.stat().st_size < size for path in Path().rglob("*") if path.is_file())
