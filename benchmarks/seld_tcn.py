"""Tables I to III of the SELD-TCN paper.

    python benchmarks/seld_tcn.py OUT --tut ansyn=DIR mreal=DIR --noise DIR     the paper's scale
    python benchmarks/seld_tcn.py OUT --steps 300 --sets ansyn                  our scenes

Without --tut, each set is stood in for by simulated scenes of its kind. With --steps, both models
get that many small batches on a one-cycle schedule instead of the paper's recipe. Finished runs
in OUT are not trained again.
"""

import argparse
import json
from pathlib import Path

import torch
from common import print_header, print_row, seconds
from torch.utils.flop_counter import FlopCounterMode

import seldzoo
from seldzoo.batches import Batch, Targets
from seldzoo.batches.recipe import evaluating
from seldzoo.cli import tune_process
from seldzoo.events import count_frames
from seldzoo.scenes.banks import EMBEDDED, SoundBank

MODELS = ("seldnet", "seld-tcn")
KEYS = ("f_score", "error_rate", "frame_recall", "doa_error")
SCENES = {
    "ansyn": {"rt60_s": (0, 0), "moving_share": 0},
    "mansyn": {"rt60_s": (0, 0), "moving_share": 1},
    "real": {"moving_share": 0},
    "mreal": {"moving_share": 1},
}
QUIET = {
    "snr_db": (30, 30),
    "interferers_per_minute": 0,
    "outdoor_share": 0,
    "uneven_noise_share": 0,
    "duration_s": 15,
}


def scores(arguments, model, dataset, condition, rate, degrade):
    out = arguments.out / f"{dataset}-{condition.replace(' ', '')}-{model}"
    if not (out / "metrics.json").exists():
        data = {"name": "tut2018", "root": arguments.tut.get(dataset)}
        if not arguments.tut:
            unused = [
                name
                for name in SoundBank(arguments.sounds).classes
                if name not in (arguments.classes or [name])
            ]
            scene = SCENES[dataset] | QUIET | {"unlabelled": unused}
            data = {"name": "scenes", "array": "foa-n3d", "sample_rate": 44100, "scene": scene}
            data |= {"sounds": arguments.sounds, "minutes": arguments.minutes, "metric": "2018"}
        frames = 512 if dataset.endswith("ansyn") else 256
        recipe, trainer = {"chunk_s": round(frames * 256 / rate, 1)}, {}
        if arguments.steps:
            recipe = {
                "chunk_s": 1,
                "batch_size": 8,
                "learning_rate": 0.003,
                "schedule": "one-cycle",
                "validate_every": 1000,
            }
            trainer = {"max_steps": arguments.steps}
        seldzoo.fit(
            {"name": model, "recipe": recipe},
            data | {"degrade": degrade},
            task={"sample_rate": rate, "frame_s": 0.02},
            trainer=trainer,
            out=out,
            resume=True,
            report=False,
        )
    found = json.loads((out / "metrics.json").read_text())
    return ["-" if found[f"test/{key}"] is None else found[f"test/{key}"] for key in KEYS]


def accuracy_table(arguments, conditions):
    sets = list(arguments.tut or arguments.sets)
    print_header(
        "Condition",
        "Model",
        *(f"{name} {key}" for name in sets for key in ("F1", "ER", "FR", "DE")),
    )
    for condition, setting in conditions.items():
        for model in MODELS:
            rows = (scores(arguments, model, name, condition, *setting) for name in sets)
            print_row(condition, model, *(figure for row in rows for figure in row))


def complexity_table():
    """The paper's input: 512 frames at 44.1 kHz, 11 classes, 540 recordings of 30 s an epoch."""
    tune_process()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    task, chunks = seldzoo.Task(range(11), "foa-n3d", 44100, 0.02), 540 * 10
    audio = torch.randn(16, 4, 149 * task.frame_samples, device=device)
    print_header("Model", "Parameters", "MACs, G", f"Epoch on {device.type}, s", "Inference, ms")
    for name in MODELS:
        model = seldzoo.registry.models.create(name, task=task).to(device)
        batch = Batch(
            audio,
            Targets.of(
                model.task,
                [seldzoo.Events()] * len(audio),
                count_frames(2.98, model.task.frame_s),
                1,
            ),
        )
        step_s = seconds(
            lambda: (model.loss(batch).backward(), model.head.branches[0][0].bias.grad.cpu()), 8
        )
        with evaluating(model):
            inference_s = seconds(lambda: model(audio[:1]).activity.cpu(), 20)
            # With cuDNN off, recurrent layers are matrix products that the counter can see.
            with (
                torch.backends.cudnn.flags(enabled=False),
                FlopCounterMode(display=False) as counter,
            ):
                model(audio[:1])
        size = sum(parameter.numel() for parameter in model.parameters())
        print_row(
            name,
            f"{size:,}",
            counter.get_total_flops() / 2e9,
            round(step_s * chunks / 16),
            1e3 * inference_s,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tut", nargs="+", default=[], metavar="SET=DIR")
    parser.add_argument("--sets", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--sounds", type=Path, help="for the scenes")
    parser.add_argument("--classes", nargs="+", help="of those sounds; by default all")
    parser.add_argument("--minutes", type=float, default=20, help="of scenes for each set")
    parser.add_argument("--noise", type=Path, default=EMBEDDED / "noise", help="recorded noise")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--tables", nargs="+", type=int, choices=[1, 2, 3], default=[1, 2, 3])
    arguments = parser.parse_args()
    arguments.tut = dict(each.split("=", 1) for each in arguments.tut)
    if 1 in arguments.tables:
        accuracy_table(
            arguments, {f"{rate / 1000:g} kHz": (rate, {}) for rate in (44100, 16000, 8000)}
        )
    if 2 in arguments.tables:
        degradations = {
            "white noise": {"noise": "white"},
            "recorded noise": {"noise": arguments.noise},
            "reverberation": {"reverberation": ["low", "medium", "high"]},
        }
        accuracy_table(arguments, {name: (16000, how) for name, how in degradations.items()})
    if 3 in arguments.tables:
        complexity_table()
