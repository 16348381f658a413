"""Random changes to standardised features (batch, channel, frame, band)."""

import torch
from torch import Tensor

from seldzoo.features.base import FeatureShape


def shift_bands(features: Tensor, channels: int, shifts: Tensor) -> Tensor:
    """Move the first `channels` of each item up by its shift (batch,), repeating the edge."""
    bands = features.shape[3]
    sources = (torch.arange(bands, device=features.device) - shifts[:, None]).clamp(0, bands - 1)
    moved = features[:, :channels]
    moved = moved.gather(3, sources[:, None, None].expand_as(moved))
    return moved if channels == features.shape[1] else torch.cat([moved, features[:, channels:]], 1)


def smooth_curves(count: int, bands: int, device: torch.device) -> Tensor:
    """Random curves (count, 1, 1, band) of about unit size, like an equaliser's."""
    orders = torch.arange(5, device=device)[:, None]
    basis = torch.cos(torch.pi * orders * torch.linspace(0, 1, bands, device=device))
    return (torch.randn(count, 5, device=device) @ (basis / (1 + orders).sqrt()))[:, None, None]


def _stripes(count: int, length: int, masks: int, share: float, device: torch.device) -> Tensor:
    """Zeros (count, length) in `masks` random stripes of up to `share` of the length."""
    centres, widths = torch.rand(2, count, masks, 1, device=device)
    places = torch.linspace(0, 1, length, device=device)
    return ((places - centres).abs() >= widths * share / 2).all(1)


def augment(features: Tensor, shape: FeatureShape, shift: int, tilt: float, masks: int) -> Tensor:
    batch, _, frames, bands = features.shape
    device = features.device
    if shift and shape.spectral:
        shifts = torch.randint(-shift, shift + 1, (batch,), device=device)
        features = shift_bands(features, shape.spectral, shifts)
    if tilt and shape.levels:
        is_level = torch.arange(shape.channels, device=device)[:, None, None] < shape.levels
        features = features + tilt * smooth_curves(batch, bands, device) * is_level
    if masks:
        kept = _stripes(batch, frames, masks, 0.08, device)[:, :, None]
        features = features * (kept & _stripes(batch, bands, masks, 0.15, device)[:, None])[:, None]
    return features
