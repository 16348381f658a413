"""Write a model as one ONNX file, from waveform to detections."""

import hashlib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seldzoo.cli.parsing import add_overwrite
from seldzoo.cli.saved import TREES, add_model_arguments, load_model
from seldzoo.core.errors import UserError, import_extra

if TYPE_CHECKING:
    from seldzoo.arrays import Array
    from seldzoo.events import Events
    from seldzoo.io.audio import Audio

__all__ = ["TREES", "add_arguments", "run"]

SCENES, MOST_PIECES, PIECE_S = 12, 40, 15


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser, default=None)
    add = parser.add_argument
    add("--out", type=Path, metavar="FILE.onnx")
    add("--int8", action="store_true", help="use 8-bit weights, and say what that costs")
    add("--audio", nargs="+", type=Path, metavar="AUDIO", help="calibrate --int8 on these")
    add("--sounds", type=Path, metavar="DIR", help="or on scenes of these; default: the embedded")
    add_overwrite(parser)


def _material(
    arguments: Namespace, array: "Array", rate: int
) -> tuple[list["Audio"], list["Events"]]:
    """Two or more pieces of audio as the array records them, and any labels."""
    from seldzoo.cli.jobs import audio_files
    from seldzoo.inference.runner import as_audio
    from seldzoo.io.audio import Samples
    from seldzoo.scenes import Simulator, SoundBank

    if not arguments.audio:
        simulator = Simulator(array, SoundBank(arguments.sounds, None), sample_rate=rate)
        scenes = [simulator.scene(index) for index in range(SCENES)]
        return [Samples(array.as_recorded(s), rate) for s, _ in scenes], [e for _, e in scenes]
    places = []
    for audio in map(as_audio, audio_files(arguments.audio, False, False)):
        array.places_in(audio)
        size = max(1, min(PIECE_S * audio.sample_rate, -(-audio.length // 2)))
        places += [(audio, at, min(at + size, audio.length)) for at in range(0, audio.length, size)]
    if len(places) < 2:
        raise UserError(f"{arguments.audio[0]}: it is empty. Give --audio a recording.")
    chosen = places[:: -(-len(places) // MOST_PIECES)]
    return [Samples(audio.read(a, b), audio.sample_rate, audio.name) for audio, a, b in chosen], []


def _write_int8(arguments: Namespace, model: Any, array: "Array", path: Path) -> None:
    """Every other piece calibrates, and the rest measure the cost."""
    import_extra("onnx", "onnx")
    from seldzoo.convert.int8 import compared, quantised
    from seldzoo.convert.onnx import graphs_of
    from seldzoo.inference.exported import read_export
    from seldzoo.io.files import write_bytes
    from seldzoo.serving import runner_for

    runner = runner_for(model)
    pieces, labels = _material(arguments, array, runner.detector.task.sample_rate)
    prepared = [runner.prepare(each, None, array, trust_array=True)[1] for each in pieces[::2]]
    write_bytes(path, quantised(graphs_of(model, array), prepared).file())
    scores = compared(model, read_export(path), pieces[1::2], labels[1::2])
    seconds, agreement = sum(each.duration_s for each in pieces[1::2]), scores.pop("agreement")
    kind = "recorded" if arguments.audio else "simulated"
    print(f"On {seconds:.0f} s of {kind} audio that did not calibrate it:")
    print(f"  int8 has an F of {agreement['f_score']:.3f} against the float model's answers")
    for name, own in scores.items():
        print(f"  {name} has an F of {own['f_score']:.3f} against the scenes' labels")


def run(arguments: Namespace) -> None:
    if not arguments.out or arguments.out.suffix.lower() != ".onnx":
        raise UserError("Name the file to write: --out FILE.onnx.")
    if (arguments.audio or arguments.sounds) and not arguments.int8:
        raise UserError("--audio and --sounds calibrate an 8-bit export. Add --int8.")
    from seldzoo.convert.onnx import export
    from seldzoo.io.files import digest
    from seldzoo.io.outputs import Output
    from seldzoo.serving import runner_for

    if not hasattr(model := load_model(arguments), "state_dict"):
        raise UserError("Only one torch model can be exported. Give a run folder or a name.")
    array = runner_for(model.cpu()).recorder(arguments.array)
    weights = [
        hashlib.sha256(each.numpy().tobytes()).hexdigest() for each in model.state_dict().values()
    ]
    source = digest(weights, array.key, arguments.int8)
    with Output(arguments.out, source, arguments.overwrite).writing() as path:
        if arguments.int8:
            _write_int8(arguments, model, array, path)
        else:
            export(model, path, array)
    print(f"Wrote {arguments.out}, {arguments.out.stat().st_size / 1e6:.1f} MB")
