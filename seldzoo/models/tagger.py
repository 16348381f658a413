"""The embedded tagger: its network, its file, and the network as a `Tagger`."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from seldzoo.backbones.mono_cnn import HOP, STRIDE, MonoCnn
from seldzoo.core.config import Share
from seldzoo.heads import LabelLinear
from seldzoo.inference.tagging import Tagger
from seldzoo.io.files import PathLike, write_bytes
from seldzoo.models.pretrained import TAGGER_FILE

GROUPS = {"speech": ("female_speech", "male_speech")}
SPREAD_AXES, THRESHOLD = 64, 0.45
STEP = HOP * STRIDE  # samples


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


class NetworkTagger(Tagger):
    """Runs a network that is in evaluation mode."""

    is_exclusive, example_threshold = True, 0.45

    def __init__(self, network: TaggerNetwork, threshold: float) -> None:
        self.network, self.classes, self.threshold = network, network.classify.labels, threshold
        self.groups = {name: own for name, own in GROUPS.items() if {*own} <= {*self.classes}}

    @cached_property
    def key(self) -> str:  # type: ignore[override]
        weights = (each.numpy(force=True).tobytes() for each in self.network.embed.parameters())
        return hashlib.sha256(b"".join(weights)).hexdigest()

    def _embeddings(self, audio: np.ndarray) -> Tensor:
        # Few lengths, since convolutions are planned anew for each.
        padded = torch.from_numpy(np.pad(audio, (0, -len(audio) % (4 * STEP))))
        cnn = self.network.embed
        steps = cnn(cnn.mel_power(padded[None].to(self.network.spread.device)))[0]
        return steps[0, : max(1, round(len(audio) / STEP))]  # type: ignore[no-any-return]

    @torch.no_grad()
    def __call__(self, audio: np.ndarray) -> np.ndarray:
        return self.network.classify(self._embeddings(audio))[:, 0].softmax(1).numpy(force=True)

    @torch.no_grad()
    def embed(self, audio: np.ndarray) -> np.ndarray:
        return self._embeddings(audio).numpy(force=True)


class Everyday(NetworkTagger):
    """Speech and 56 everyday sounds. It is the one that `any-array` ships with.

    Args:
        threshold: The score below which a source is `other`.
    """

    def __init__(self, threshold: Share = THRESHOLD) -> None:
        super().__init__(TaggerNetwork.shipped(), threshold)
