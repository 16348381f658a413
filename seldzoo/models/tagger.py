"""The embedded tagger: its network, its file, and the network as a `Tagger`."""

import json
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from seldzoo.backbones.mono_cnn import MonoCnn
from seldzoo.heads import LabelLinear
from seldzoo.inference.tagging import StepTagger
from seldzoo.io.files import PathLike, write_bytes
from seldzoo.models.pretrained import TAGGER_FILE
from seldzoo.models.running import weights_key

SPREAD_AXES = 64


class TaggerNetwork(nn.Module):
    """Embeddings of mono audio, and a linear layer that names them.

    Args:
        known: The classes that it was first trained on. It keeps their mean embeddings and their
            spread, so that it can rehearse them while it learns others.
        new: Further classes.
    """

    prototypes: Tensor
    spread: Tensor

    def __init__(self, known: Sequence[str], new: Sequence[str] = ()) -> None:
        super().__init__()
        self.known, self.embed = tuple(known), MonoCnn()
        self.classify = LabelLinear(MonoCnn.width, 1, (*known, *new))
        self.register_buffer("prototypes", torch.zeros(len(known), MonoCnn.width))
        self.register_buffer("spread", torch.zeros(SPREAD_AXES, MonoCnn.width))

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (step, class) and embeddings (step, width) of audio (step, sample)."""
        embeddings = self.embed(self.embed.mel_power(steps.flatten()[None]))[0][0]
        return self.classify(embeddings)[:, 0].softmax(1), embeddings

    def rehearsal(self) -> Tensor:
        """An embedding (class, width) of each known class, drawn at random."""
        return self.prototypes + torch.randn_like(self.prototypes[:, :SPREAD_AXES]) @ self.spread

    def save(self, path: PathLike) -> None:
        tensors = {
            name: (each.half() if each.ndim > 1 else each).contiguous()
            for name, each in self.state_dict().items()
        }
        write_bytes(path, safetensors.torch.save(tensors, {"classes": json.dumps(self.known)}))

    @classmethod
    def shipped(cls) -> "TaggerNetwork":
        with safetensors.safe_open(TAGGER_FILE, "pt") as file, torch.random.fork_rng([]):
            network = cls(json.loads(file.metadata()["classes"]))
        network.load_state_dict(safetensors.torch.load_file(TAGGER_FILE))
        return network.eval()


class NetworkTagger(StepTagger):
    """Runs a network that is in evaluation mode."""

    def __init__(self, network: TaggerNetwork, threshold: float) -> None:
        super().__init__(network.classify.labels, threshold)
        self.network = network

    @cached_property
    def key(self) -> str:  # type: ignore[override]
        return weights_key(self.network.embed)

    @torch.no_grad()
    def heard(self, steps: np.ndarray) -> Sequence[np.ndarray]:
        outputs = self.network(torch.from_numpy(steps).to(self.network.spread.device))
        return [each.numpy(force=True) for each in outputs]
