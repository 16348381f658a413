import lightning
import torch
from torch import Tensor, nn
from torch.nn import functional

from seldzoo import Detections, Task
from seldzoo.batches import Batch


class Plain(lightning.LightningModule):
    """An ordinary LightningModule, which learns filters for the waveform.

    Args:
        width: How many filters.
    """

    def __init__(self, task: Task, width: int = 32) -> None:
        super().__init__()
        self.frame = task.frame_samples
        self.filters = nn.Conv1d(task.array.channels, width, 32, stride=8, padding=12)
        self.output = nn.Linear(width, 4 * len(task.labels))

    def forward(self, audio: Tensor) -> Detections:
        audio = functional.pad(audio, (0, -audio.shape[2] % self.frame))
        powers = functional.adaptive_avg_pool1d(
            self.filters(audio) ** 2, audio.shape[2] // self.frame
        )
        values = self.output((powers + 1e-6).log().mT).unflatten(2, (-1, 1, 4))
        return Detections(values[..., 0].sigmoid(), functional.normalize(values[..., 1:], dim=-1))

    def training_step(self, batch: Batch, index: int) -> Tensor:
        found, wanted = self(batch.audio), batch.targets
        misplaced = (found.direction - wanted.direction).square().sum(-1) * wanted.active
        return functional.mse_loss(found.activity.float(), wanted.active) + misplaced.mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.003)
