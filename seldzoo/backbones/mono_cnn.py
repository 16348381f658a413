"""The network of the embedded tagger: mono audio to an embedding for every 128 ms."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.features.spectra import ShortTimeSpectra, mel_averages, power
from seldzoo.inference.tagging import STEP

SAMPLE_RATE, BANDS, STRIDE = 16000, 64, 8
HOP = STEP // STRIDE
DYNAMIC_RANGE = 13.0  # in nepers of power below the loudest moment; about 56 dB


def _convolution(inputs: int, outputs: int, stride: int | tuple[int, int] = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class MonoCnn(nn.Module):
    """Log-mels relative to the loudest moment, and a small residual network."""

    width = 384
    mel: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.spectra = ShortTimeSpectra(2 * HOP, HOP)
        mel = mel_averages(self.spectra.bins, BANDS, SAMPLE_RATE).T.contiguous()
        self.register_buffer("mel", mel, persistent=False)
        self.stem = nn.ModuleList([_convolution(3, 24, (1, 2)), _convolution(24, 48, 2)])
        self.steps = nn.ModuleList([_convolution(48, 96, 2), _convolution(96, 192, 2)])
        self.residuals = nn.ModuleList([_convolution(96, 96), _convolution(192, 192)])
        self.across_bands = nn.Linear(192 * BANDS // 16, self.width)
        self.across_time = nn.Conv1d(self.width, self.width, 3, padding=2, dilation=2)
        self.norm = nn.LayerNorm(self.width)

    def mel_power(self, audio: Tensor) -> Tensor:
        """(batch, frame, band) of audio (batch, sample)."""
        return self.spectra(audio[:, None], lambda real, imag: power(real, imag) @ self.mel)[:, 0]

    def forward(self, mel_power: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings (batch, step, width), and each step's share (batch, step) of the sound."""
        loudness = mel_power.mean(2)
        relative = mel_power / (loudness.amax(1)[:, None, None] + 1e-20)
        level = (relative + torch.e**-DYNAMIC_RANGE).log()
        weights = functional.pad(relative.mean(2), (0, -relative.shape[1] % STRIDE))
        weights = weights.unflatten(1, (-1, STRIDE)).amax(2) ** 0.25
        weights = (weights + 1e-6) / (weights + 1e-6).sum(1, keepdim=True)
        # Less each band's mean, a sound looks the same through any microphone.
        heights = torch.linspace(-1, 1, BANDS, device=level.device).expand_as(level)
        maps = torch.stack([level / 4 + 1.5, (level - level.mean(1, True)) / 2, heights], 3)
        maps = maps.permute(0, 3, 1, 2)
        for layer in self.stem:
            maps = layer(maps).relu()
        for step, residual in zip(self.steps, self.residuals, strict=True):
            maps = step(maps).relu()
            maps = (maps + residual(maps)).relu()
        steps = self.across_bands(maps.permute(0, 2, 3, 1).flatten(2)).relu()
        # As one product, since torch's dilated convolution is slow on a few steps.
        padded = functional.pad(steps, (0, 0, 2, 2))
        taps = torch.stack([padded[:, :-4], steps, padded[:, 4:]], 3).flatten(2)
        weight, bias = self.across_time.weight.flatten(1), self.across_time.bias
        steps = steps + functional.linear(taps, weight, bias).relu()
        return self.norm(steps.float()), weights
