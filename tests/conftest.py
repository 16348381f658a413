import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from seldzoo.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Tests run side by side, a process for each core.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SELDZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def threads():
    @contextmanager
    def limited(count):
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    return limited


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` and `conformance/`, which are not part of the project."""
    if not os.environ.get("SELDZOO_TEST_DATA"):
        pytest.skip("SELDZOO_TEST_DATA is not set")
    return Path(os.environ["SELDZOO_TEST_DATA"])


@pytest.fixture
def cli(capsys):
    """Run a command line in this process; gives its stdout, as an object with --json."""

    def run(line, *more):
        capsys.readouterr()
        status = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out) if "--json" in line else out

    return run


def _simulate(folder, array):
    line = f"simulate --array {array} --minutes 1.6 --scene.duration_s 8 --scene.snr_db 20,30 --out"
    assert main([*line.split(), str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def phone_folder(tmp_path_factory, private_cache):
    return _simulate(tmp_path_factory.mktemp("phone"), "phone")


@pytest.fixture(scope="session")
def foa_folder(tmp_path_factory, private_cache):
    return _simulate(tmp_path_factory.mktemp("foa"), "foa")


@pytest.fixture(scope="session")
def phone_run(tmp_path_factory, phone_folder):
    """A briefly trained `hierarchical`."""
    folder = tmp_path_factory.mktemp("run")
    line = (
        f"fit --model hierarchical --data.root {phone_folder} --trainer.max_epochs 6 --out {folder}"
    )
    assert main(line.split()) == 0
    return folder
