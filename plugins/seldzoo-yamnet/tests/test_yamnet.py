import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

import seldzoo
from seldzoo.cli import main
from seldzoo.inference.tagging import Namer
from seldzoo.scenes.banks import EMBEDDED
from seldzoo.testing import check


@pytest.fixture
def data(monkeypatch, tmp_path):
    if not os.environ.get("SELDZOO_TEST_DATA"):
        pytest.skip("SELDZOO_TEST_DATA is not set")
    data = Path(os.environ["SELDZOO_TEST_DATA"], "data")
    monkeypatch.setenv("SELDZOO_YAMNET", str(data / "yamnet/yamnet.tflite"))
    monkeypatch.setenv("SELDZOO_CACHE", str(tmp_path / "cache"))
    return data


def test_contract_and_classes(data):
    assert check("taggers", "yamnet") is None
    classes = seldzoo.registry.taggers.create("yamnet").classes
    assert (len({*classes}), classes[0], classes[69]) == (521, "speech", "dog")


def test_it_names_live_talkers(data, capsys):
    takes = data / "recordings/respeaker"
    line = f"predict {takes}/take3.flac --array {takes}/array.yaml --tagger yamnet"
    assert main(line.split()) == 0
    assert "speech" in capsys.readouterr().out


def test_asked_classes_leave_the_rest_other(data):
    namer = Namer(seldzoo.registry.taggers.create("yamnet"), ["Siren", "Dog"])
    voice = soundfile.read(EMBEDDED / "sounds/test/speech/cori00.ogg")[0]
    assert namer.name(namer.evidence(np.float32(voice))) == "other"


@pytest.mark.parametrize(("content", "cause"), [(None, "download yamnet"), ("text", "not YAMNet")])
def test_a_wrong_file_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "y.tflite").write_text(content)
    with pytest.raises(seldzoo.UserError, match=cause):
        seldzoo.registry.taggers.create("yamnet", path=tmp_path / "y.tflite")
