"""No default trains on what it scores."""

import itertools
import shutil
from pathlib import Path

import pytest
import soundfile
from physics import ambix, noise

from seldzoo import UserError, fit, registry
from seldzoo.cli import main
from seldzoo.io.splits import SPLITS, split_of


def write(path, seed, labels="start,end,label,azimuth\n0,0.5,a,10"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, (ambix(noise(1, 16000, seed), 10, 20).T * 2**15).astype("int16"), 16000)
    Path(path).with_suffix(".csv").write_text(labels)


def stems(split, **options):
    data = registry.data.create("recordings", root="a", array="foa", **options)
    return {Path(each.name).stem for each in data.recordings(split)}


def write_bank(clips):
    for name, index in itertools.product("ab", range(clips)):
        Path("bank", name).mkdir(parents=True, exist_ok=True)
        soundfile.write(f"bank/{name}/{index}.wav", noise(1, 16000, [ord(name), index]), 16000)


@pytest.mark.parametrize(
    ("folder", "split"),
    [
        ("test_set", "test"),
        ("Eval", "test"),
        ("held-out/room1", "test"),
        ("foa_eval", "test"),
        ("train_station/test2", "test"),
        ("street_test/train", "train"),
        ("validation set", "val"),
        ("contest/festival", None),
    ],
)
def test_a_folder_names_its_split_in_any_usual_way(folder, split):
    assert split_of(Path(folder, "a.wav")) == split


def test_a_copy_of_a_test_recording_is_not_trained_on_in_any_format():
    for seed, path in enumerate(["train/1.wav", "val/2.wav", "test/3.wav"]):
        write(f"a/{path}", seed)
    write("a/train/copy.flac", 2)
    write("a/val/other_copy.wav", 2)
    assert [stems(split) for split in SPLITS] == [{"1"}, {"2"}, {"3"}]


@pytest.mark.parametrize("options", [{}, {"fold": 1}])
def test_moving_files_does_not_draw_the_split_again(options):
    for seed in range(14):
        write(f"a/{seed}.wav", seed)
    before = [stems(split, **options) for split in SPLITS]
    shutil.move("a", "monday")
    shutil.move("monday", "a/2024/monday")
    assert [stems(split, **options) for split in SPLITS] == before


def test_test_leaves_out_what_the_checkpoint_was_trained_on(cli, caplog, capsys):
    for seed, path in enumerate(["train/1.wav", "val/2.wav", "test/3.wav"]):
        write(f"a/{path}", seed)
    fit("swift", {"root": "a", "array": "foa"}, trainer={"max_steps": 1}, out="run", report=False)
    write("b/test/renamed.flac", 0)
    line = "test --checkpoint run --data.root b --data.array foa"
    assert main(line.split()) == 2
    assert "was trained on" in capsys.readouterr().err
    write("b/test/new.wav", 9)
    cli(line)
    assert "trained on: 1, such as b/test/renamed.flac" in caplog.text


def test_folds_of_scenes_share_no_clip_and_test_each_once():
    write_bank(6)
    tested = []
    for fold in range(6):
        data = registry.data.create("scenes", array="foa", sounds="bank", fold=fold)
        train, val, test = map(data.sound_fingerprints, SPLITS)
        assert [*map(len, (train, val, test, train | val | test))] == [6, 4, 2, 12]
        tested += test
    assert len(set(tested)) == 12


def test_scenes_from_a_bank_too_small_to_split_are_only_trained_on(cli):
    write_bank(1)
    cli("simulate --array foa --sounds bank --out a --minutes 0.3 --scene.duration_s 2")
    assert len(stems("train")) == 9
    with pytest.raises(UserError, match="share their sounds"):
        stems("test")


def test_labels_without_directions_train_no_localizer_and_trust_reaches_fit(cli, capsys):
    for seed in range(3):
        write(f"a/{seed}.wav", seed, "start,end,label\n0,0.5,a")
    line = "fit --model swift --data.root a --data.array foa-n3d --trainer.max_steps 1"
    for flags, message in (("", "--trust-array"), ("--trust-array", "has a direction")):
        assert main(f"{line} {flags}".split()) == 2
        assert message in capsys.readouterr().err
    cli(f"{line} --trust-array --task.localize none")
