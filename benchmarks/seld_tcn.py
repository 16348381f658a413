"""Tables I to III of the SELD-TCN paper, at 16 kHz, with `spotlight` beside its two models.

    python benchmarks/seld_tcn.py ROOT OUT [--noise DIR]     ROOT is in the layout of TUT 2018

Finished runs in OUT are not trained again. Table II's conditions are applied at test time alone.
"""

import argparse
from pathlib import Path

import torch
from common import command, print_header, print_row, seconds
from torch.utils.flop_counter import FlopCounterMode

import seldzoo
from seldzoo.batches import Batch, Targets
from seldzoo.batches.recipe import evaluating
from seldzoo.cli import tune_process
from seldzoo.events import count_frames
from seldzoo.io.files import read_yaml
from seldzoo.io.runs import SavedRun
from seldzoo.scenes.banks import EMBEDDED

MODELS = ("seldnet", "seld-tcn")
KEYS = ("f_score", "error_rate", "frame_recall", "doa_error")
RECIPE = Path(__file__).parents[1] / "recipes/ansyn.yaml"


def trained(name, root, out):
    if not (out / "metrics.json").exists():
        options = read_yaml(RECIPE)
        if name == "seldnet":
            del options["model"]["backbone"]
        if name == "spotlight":
            options = {"model": {"recipe": {"epochs": 8}}}
        options["model"]["name"], options["data"] = name, {"name": "tut2018", "root": root}
        seldzoo.fit(**options, task={"sample_rate": 16000}, out=out, resume=True)
    return SavedRun.read(out).metrics


def accuracy_tables(arguments):
    conditions = {
        "White noise, 10 dB": "--data.degrade.noise white --data.degrade.snr_db 10",
        "Recorded noise, 10 dB": f"--data.degrade.noise {arguments.noise} --data.degrade.snr_db 10",
        "Reverberation, 0.6 s": "--data.degrade.reverberation medium",
    }
    print_header("Model", "Condition", "F1", "ER", "FR", "DE")
    for name in arguments.models:
        clean = trained(name, arguments.root, arguments.out / name)
        print_row(name, "As it is", *(clean[f"test/{key}"] for key in KEYS))
        line = (
            f"test --checkpoint {arguments.out / name} --data tut2018 --data.root {arguments.root}"
        )
        for condition, flags in conditions.items():
            scores = command(f"{line} {flags} --json")
            print_row(name, condition, *(scores[key] for key in KEYS))


def complexity_table():
    """The paper's input: 512 frames at 44.1 kHz, 11 classes, 540 recordings of 30 s an epoch."""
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
    parser.add_argument("root", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--noise", type=Path, default=EMBEDDED / "noise", help="recorded noise")
    parser.add_argument("--models", nargs="*", default=[*MODELS, "spotlight"])
    parser.add_argument("--complexity", action="store_true", help="table III instead")
    arguments = parser.parse_args()
    tune_process()
    complexity_table() if arguments.complexity else accuracy_tables(arguments)
