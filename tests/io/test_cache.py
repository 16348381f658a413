import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from seldzoo import Task, registry
from seldzoo.data.chunks import Chunks
from seldzoo.io import cache


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SELDZOO_CACHE", str(tmp_path / "cache"))


def old_entry(number, hours):
    path = Path("cache/features", f"{number:024x}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"1" * 100_000)
    os.utime(path, (0, time.time() - 3600 * hours))
    return path


def test_the_least_recently_used_go_first(monkeypatch):
    monkeypatch.setenv("SELDZOO_CACHE_GB", "0.00035")
    paths = [old_entry(number, hours) for number, hours in enumerate([5, 4, 3, 2])]
    cache.entry("features", paths[0].name)
    cache.cached("features", "f" * 24, lambda path: path.write_bytes(b"1" * 100_000))
    assert [path.exists() for path in paths] == [True, False, False, True]


def test_clearing_spares_a_running_job_and_files_that_are_not_ours(cli, monkeypatch):
    used, unused = old_entry(1, 5), old_entry(2, 1)
    Path("cache/features/notes.txt").write_text("mine")
    code = f"from seldzoo.io import cache; cache.entry('features', '{used.name}'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as job:
        job.stdout.readline()
        assert "Kept what running jobs use" in cli("cache --clear")
        assert (used.exists(), unused.exists()) == (True, False)
        job.kill()
    assert "0.00 GB of at most 20 GB" in cli("cache --clear")
    assert [path.name for path in used.parent.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("zeros", [False, True])
def test_entries_that_a_power_cut_emptied_are_made_again(zeros):
    def first_chunk():
        options = {"minutes": 0.1, "scene": {"duration_s": 2}, "degrade": {"noise": "white"}}
        data = registry.data.create("scenes", array="foa", **options)
        chunks = Chunks(
            registry.models.create("swift", task=Task(data.classes, "foa")).data_spec(),
            data.recordings("train"),
        )
        return chunks.sources[0].signal.read(0, 24000), list(chunks.sources[0].events)

    features, events = first_chunk()
    for path in Path("cache").rglob("*"):
        if path.is_file() and path.suffix != ".lock":
            path.write_bytes(bytes(zeros * path.stat().st_size))
    again = first_chunk()
    np.testing.assert_array_equal(again[0], features)
    assert again[1] == events != []
