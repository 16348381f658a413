"""Train the embedded tagger on labelled clips, and on what YAMNet hears in them."""

import argparse
from pathlib import Path

import numpy as np
import torch
from examples import WINDOWS, list_clips, make_examples, read_mono
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.backbones.mono_cnn import BANDS, MonoCnn
from seldzoo.features.augmentation import smooth_curves
from seldzoo.models.tagger import SPREAD_AXES, TaggerNetwork

BATCH, TEACHER_AXES = 64, 256
CPU = torch.device("cpu")


def uniform(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def as_separated(log_mels: Tensor, ambience: Tensor) -> tuple[Tensor, Tensor]:
    """Mel power with what microphones and separation add, and the frames that are kept."""
    count, frames, _ = log_mels.shape
    own = (log_mels.float() + 0.7 * smooth_curves(count, BANDS, CPU)[:, 0]).exp()
    own = own / own.mean((1, 2), keepdim=True)
    starts = torch.randint(len(ambience) - frames, (count, 1))
    recorded = ambience[starts + torch.arange(frames)]
    hiss = (smooth_curves(count, BANDS, CPU)[:, 0] + 0.35 * torch.randn_like(own)).exp()
    leak = own.roll(1, 0) * 10 ** uniform(-3, -0.6, count) * (uniform(0, 1, count) < 0.5)
    noises = (each / each.mean((1, 2), keepdim=True) for each in (recorded, hiss))
    rest = leak + sum(each * 10 ** uniform(-6, -1.3, count) for each in noises)
    # A mask lets little through where another sound is stronger.
    holes = (own / (own + 10 * leak)) ** uniform(0, 0.8, count)
    top = torch.where(
        uniform(0, 1, count) < 0.25, uniform(46, 64, count), 62 + uniform(0, 6, count)
    )
    heard = (own * holes + rest) * (2 * (top - torch.arange(BANDS))).sigmoid()
    is_cut, size, place = torch.rand(3, count, 1)
    size = torch.where(is_cut < 0.3, 0.1**size, 1) * frames
    places = torch.arange(frames) - place * (frames - size)
    kept = (places >= 0) & (places < size)
    is_missed = (own.mean(2) * kept).amax(1, keepdim=True) < 0.3 * own.mean(2).amax(1, keepdim=True)
    kept = kept | is_missed
    return heard * kept[..., None], kept


def train(network: MonoCnn, classify: nn.Linear, examples: dict, ambience: Tensor, steps: int):
    mels, labels = torch.from_numpy(examples["mels"]), torch.from_numpy(examples["labels"])
    taught = (torch.from_numpy(examples["embeddings"]).float() + 128).sqrt_()
    sample = taught[::8].flatten(0, 1)
    _, strengths, axes = torch.pca_lowrank(sample, TEACHER_AXES)
    # Partly whitened, so that the finer distinctions count too.
    taught = taught.sub_(sample.mean(0)) @ (axes / strengths.sqrt())
    taught /= taught.std()
    imitate = nn.Linear(network.width, TEACHER_AXES)
    parameters = [*network.parameters(), *classify.parameters(), *imitate.parameters()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, steps, pct_start=0.05)
    network.train().to(memory_format=torch.channels_last)
    for step in range(steps):
        chosen = torch.randint(len(labels), (BATCH,))
        heard, kept = as_separated(mels[chosen], ambience)
        with torch.autocast("cpu", torch.bfloat16):
            embeddings, weights = network(heard)
        pooled = functional.dropout((weights[..., None] * embeddings).sum(1), 0.3)
        naming = functional.cross_entropy(
            classify(pooled)[:, 0], labels[chosen], label_smoothing=0.1
        )
        by_window = imitate(embeddings.unflatten(1, (WINDOWS, -1)).mean(2))
        is_whole = kept.unflatten(1, (WINDOWS, -1)).all(2)
        imitation = ((by_window - taught[chosen]).square().mean(2) * is_whole).mean()
        optimizer.zero_grad()
        (naming + 8 * imitation).backward()
        optimizer.step()
        schedule.step()
        yield step, naming.item(), imitation.item()


@torch.no_grad()
def embedded(network: MonoCnn, mels: np.ndarray) -> Tensor:
    batches = (network.eval()(each.float().exp()) for each in torch.from_numpy(mels).split(64))
    return torch.cat([(weights[..., None] * steps).sum(1) for steps, weights in batches])


def save(tagger: TaggerNetwork, examples: dict, path: Path) -> None:
    """With each class's mean embedding and their common spread, for later rehearsal."""
    points, labels = embedded(tagger.embed, examples["mels"][::10]), examples["labels"][::10]
    tagger.prototypes = torch.stack(
        [points[labels == at].mean(0) for at in range(len(tagger.known))]
    )
    _, strengths, axes = torch.pca_lowrank(points - tagger.prototypes[labels], SPREAD_AXES)
    tagger.spread = (axes * strengths / len(points) ** 0.5).T
    tagger.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds sounds/, everyday/ and noise/")
    parser.add_argument("yamnet", type=Path, help="yamnet.tflite")
    parser.add_argument("out", type=Path, help="a folder, which also keeps the examples")
    parser.add_argument("--steps", type=int, default=24000)
    parser.add_argument("--examples", type=int, default=1500, help="of each class")
    parser.add_argument("--shipped", action="store_true", help="start from the shipped weights")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    clips = list_clips(arguments.data)
    classes = sorted({label for _, label, _ in clips})

    def examples(name: str, held_out: bool, count: int) -> dict:
        if not (path := arguments.out / f"{name}.npz").exists():
            chosen = [(path, label) for path, label, is_held in clips if is_held == held_out]
            counts = {label: count * (1 + ("speech" in label)) for label in classes}
            arguments.out.mkdir(parents=True, exist_ok=True)
            np.savez(path, **make_examples(chosen, counts, arguments.yamnet, count))
        return dict(np.load(path))

    held_out, training = (
        examples("held-out", True, 24),
        examples("train", False, arguments.examples),
    )
    tagger = TaggerNetwork.shipped() if arguments.shipped else TaggerNetwork(classes)
    network, classify = tagger.embed, tagger.classify
    noises = np.hstack([*map(read_mono, sorted(arguments.data.glob("noise/train/*")))])
    ambience = network.mel_power(torch.from_numpy(noises)[None])[0] + 1e-10
    for step, naming, imitation in train(network, classify, training, ambience, arguments.steps):
        if (step + 1) % 1000 == 0 or step == 100:
            named = classify(embedded(network, held_out["mels"]))[:, 0].argmax(1).numpy()
            right = np.mean(named == held_out["labels"])
            print(f"{step + 1} steps: losses {naming:.2f}, {imitation:.3f}; held out {right:.3f}")
            network.train()
    save(tagger, training, arguments.out / "tagger.safetensors")


if __name__ == "__main__":
    main()
