"""LightningModules that eat waveforms: one file for each architecture."""

from seldzoo.inference import Window
from seldzoo.models.base import Model
from seldzoo.models.network import Network

__all__ = ["Model", "Network", "Window"]
