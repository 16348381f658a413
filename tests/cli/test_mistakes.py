"""Every mistake ends with status 2 and a message that names its cause."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import soundfile

from seldzoo.cli import main

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (16000, 8))
LABELS = "start,end,label,azimuth\n0,1,speech,0"
FILES = {
    "mm.yaml": "microphones: [[32, 0, 0], [-32, 0, 0]]",
    "twice.yaml": "microphones: [[0.03, 0, 0], [0, 0.03, 0], [0.03, 0, 0]]",
    "off.yaml": "microphones: [[0.06, 0, 0], [0, 0.04, 0]]\nbody: {sphere: 0.04}",
    "inside.yaml": "microphones: [[0, 0, 0], [0.05, 0, 0]]\nbody: {box: [0.1, 0.1, 0.1]}",
    "big.yaml": "microphones: [[0.042, 0, 0], [0, 0.042, 0]]\nbody: {sphere: 42}",
    "commas.yaml": "microphones:\n- [0,03, 0, 0]\n- [0, 0,03, 0]",
    "map.yaml": "microphones: [[0.03, 0, 0], [0, 0.03, 0]]\nchannels: [1]",
    "key.yaml": "microphone: [[0.03, 0, 0], [0, 0.03, 0]]",
    "broken.yaml": "model: flat\n  seed: [",
    "repeated.yaml": "model: flat\nmodel: swift",
    "code.yaml": "model: !!python/object/apply:os.getcwd []",
    "modle.yaml": "modle: flat",
    "aliases.yaml": "a0: &a0 [1, 1, 1, 1]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(20)),
    "many.yaml": "{name: measured, directions: [[0, 0]], sample_rate: 8000, taps: '', receivers: 2000}",
    "typed/two.csv": "Onset;Offset;Label\n0;1;dog",
    "quoted/two.csv": '"start","end","label"\n0,1,"dog"',
    "numbered/two.csv": "0,1,0,30,10,200",
    "moved/two.txt": "0.100000\t0.500000\tdog\n1.237415\t2.000000\tdog",
    "take.raw": "",
    "swift-foa/model.safetensors": "",
    "huge/a.csv": "start,end,label\n0,600000,999",
    "text.wav": "not audio",
    "empty/speech/notes.txt": "",
    "ref/a.csv": "0,1,0,30,10,200\n1,1,0,30,10,200",
    "ref/b.csv": "0,1,0,30,10,200",
    "one/a.csv": "0,1,30,10",
    "range/a.csv": "0,1,30,10\n1,13,30,10",
    "late/a.csv": "start,end,label\n0,90,speech",
    "dogs/a.csv": "start,end,label\n0,1,dog",
    "lone/a.csv": LABELS,
    "used/config.yaml": "",
}
AUDIO = {
    **dict.fromkeys(["late/a.wav", "dogs/a.wav", "lone/a.wav", "bare/a.wav"], NOISE),
    "two.wav": NOISE[:, :2],
    "dead.wav": NOISE[:, :6] * [1, 1, 1, 0, 1, 1],
    "four.wav": NOISE[:, :4] * [1, 1, 1, 0],
    "silent/speech/a.wav": 0 * NOISE,
}
MISTAKES = {
    "fitt": "Did you mean 'fit'",
    "fit": "--model needs a name",
    "fit --modle flat": "Did you mean '--model'",
    "fit --model hierarchicl": "Did you mean 'hierarchical'",
    "fit --model flat --data scene": "Did you mean 'scenes'",
    "fit --model hierarchical --model.detectr.threshold 1": "Did you mean 'detector'",
    "fit --model hierarchical --model.detector.backbone.hiden 1": "Did you mean 'hidden'",
    "fit --model flat --model.learning_rate 1": "Did you mean --model.recipe.learning_rate",
    "fit --model flat --model.threshold high": "--model.threshold cannot be 'high'",
    "fit --model flat --model.threshold 5": "less than or equal to 1",
    "fit --model flat --model.frozen": "needs a value",
    "fit --model flat --model.features.pairs [[0,9]]": "channels from 0 to 7",
    "fit --model hierarchical --model.detector.frozen true": "frozen but untrained",
    "fit --model hierarchical --model.recipe.epochs 2": "--model.detector.recipe.KEY",
    "fit --model flat --trainer.strategy ddp_spawn": "Use --trainer.strategy ddp",
    "fit --model flat --trainer.max_epoch 1": "Did you mean 'max_epochs'",
    "fit --model flat --trainer.max_epochs many": "--trainer.max_epochs cannot be",
    "fit --model flat --trainer.limit_test_batches 0": "ends with its test",
    "fit --model flat --trainer.precision 7": "Lightning refuses",
    "fit --model flat --task.localize.speach 4": "Did you mean 'speech'",
    "fit --model flat --task.localize.speech up-down": "no way to localize",
    "fit --model flat --data.array stereo": "cannot tell front from back",
    "fit --model flat --data.metric 2017": "Nothing in metrics",
    "fit --model flat --data.scene.rt60_s 0.8,0.2": r"Give \[low, high\]",
    "fit --model flat --seed -1": "--seed cannot be",
    "fit --model flat --out used": "holds a run already",
    "fit --model flat --resume": "needs the run's folder",
    "fit --model seldnet --model.head steer": "needs --model.features steered",
    "fit --model seldnet --model.features intensity": "needs ambisonics",
    "fit --config missing.yaml": "missing.yaml: No such file",
    "fit --config broken.yaml": "broken.yaml, line 2",
    "fit --config repeated.yaml": "line 2: model is set twice",
    "fit --config code.yaml": "code.yaml, line 1",
    "fit --config modle.yaml": "Did you mean 'model'",
    "fit --model flat --data recordings": "--data.root is required",
    "fit --model flat --data.root nowhere": "nowhere: there is no such folder",
    "fit --model flat --data.root lone": "which array made",
    "fit --model flat --data.root lone --data.array phone": "at least three",
    "fit --model flat --data.root lone --data.array foa": "a.wav: it has 8 channels",
    "fit --model flat --data.root bare --data.array phone": "a.wav: it has no label file",
    "fit --model flat --data.root late --data.array phone": "a.csv: a label ends at 90 s",
    "fit --model flat --data.root dogs --data.array phone": "no class 'speech'",
    "fit --model swift --data starss23 --data.root lone": r"no audio in foa\*/ or mic\*/",
    "test --data scenes": "--checkpoint is required",
    "test --checkpoint lone --data scenes": "lone: this folder has no model.safetensors",
    "test --checkpoint RUN --data scenes --data.array foa --data.minutes 0.1": "built for phone",
    "predict missing.wav --checkpoint RUN": "missing.wav: there is no such file",
    "predict text.wav --checkpoint RUN": "text.wav: cannot be read as audio",
    "predict two.wav --checkpoint RUN": "two.wav: it has 2 channels",
    "predict two.wav --checkpoint two.wav": "two.wav: this is no seldzoo checkpoint",
    "predict lone bare --checkpoint RUN --out out": "would both be written",
    "predict lone --checkpoint RUN --out lone": "--overwrite",
    "predict lone --checkpoint RUN --out out --format 2024 --model.threshold 0": "needs every event's azimuth",
    "predict lone --checkpoint RUN --out out --format audacty": "Did you mean 'audacity'",
    "score ref one": "b.csv: there is no prediction",
    "score ref/a.csv range --edition 2023": "a.csv, line 2: class 13 is out of range",
    "score ref/a.csv one --edition 2024": "a.csv: edition 2024 needs a distance",
    "score ref ref --edition 2017": "no edition '2017'",
    "score ref ref --edition 2021": "set --predicted-format to track-polar-cm",
    "score ref/a.csv one --intervals": "two or more",
    "score lone one": "Some files name the classes",
    "fit --model swift --task.localize 4": "learns directions, not sectors",
    "fit --checkpoint any-array --task.sample_rate 24000": "16 kHz",
    "predict two.wav": "must be told which made the recording",
    "predict dead.wav --array respeaker-usb": r"dead.wav: channel 3 \(counted from 0\) is silent",
    "predict two.wav --array stereo --out typed": "two.csv: it exists, and is not",
    "predict two.wav --array stereo --out quoted": "--overwrite",
    "predict two.wav --array stereo --out numbered": "--overwrite",
    "predict two.wav --array stereo --out numbered --format 2024": "--overwrite",
    "predict two.wav --array stereo --out typed --format event-list": "--overwrite",
    "predict two.wav --array stereo --out moved --format audacity": "--overwrite",
    "predict four.wav --array respeaker-usb": r"channel 3 \(counted from 0\) is silent",
    "predict take.raw --array foa": "take.raw: raw samples state no rate",
    "predict four.wav --checkpoint swift-foa": "also a run folder here. Write ./swift-foa",
    "predict two.wav --array aliases.yaml": "aliases.yaml: it holds over",
    "predict two.wav --array many.yaml": "1 to 128 receivers",
    "stream --array foa --rate 16000 --channels 999999999": "Give 1 to 128",
    "score huge huge": "over the limit",
    "score nowhere one": "nowhere: there is no such file or folder",
    "simulate --array respeaker-ubs --out a": "Did you mean 'respeaker-usb'",
    "simulate --array mm.yaml --out a": "mm.yaml: .* looks like millimetres",
    "simulate --array twice.yaml --out a": "0 and 2 are on top of each other",
    "simulate --array off.yaml --out a": "microphone 0 is 20 mm off the surface",
    "simulate --array inside.yaml --out a": "microphone 0 is 50 mm off the surface",
    "simulate --array big.yaml --out a": "not millimetres",
    "simulate --array commas.yaml --out a": "decimal points",
    "simulate --array map.yaml --out a": "one channel for each",
    "simulate --array key.yaml --out a": "Did you mean 'microphones'",
    "simulate --array foa --out a --sounds empty": "speech: this class folder is empty",
    "simulate --array foa --out a --sounds silent": "a.wav: the clip is silent",
    "simulate --array foa --out a --sounds bare": "no class folders",
    "simulate --array foa --out lone": "lone: it is not empty",
    "import two.wav --array foa --out a": "no state dict",
    "download tut2018 a": "tut2018-ansyn",
    "list modles": "Did you mean 'models'",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_named_and_nothing_is_lost(line, phone_run, capsys):
    for name in [*FILES, *AUDIO]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name, samples in AUDIO.items():
        soundfile.write(name, samples, 16000)
    capsys.readouterr()
    assert main(shlex.split(line.replace("RUN", str(phone_run)))) == 2
    message = capsys.readouterr().err.replace("\n", " ")
    assert re.search(MISTAKES[line], message), message
    assert all(Path(name).read_text() == text for name, text in FILES.items())
    assert not any(Path().glob("runs/*"))
