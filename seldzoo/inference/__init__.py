"""From audio of any length to events, with any function that gives dense detections. No torch."""

from seldzoo.inference.detections import Detections
from seldzoo.inference.runner import Detector, Runner
from seldzoo.inference.tagging import Tagger
from seldzoo.inference.windows import Window

__all__ = ["Detections", "Detector", "Runner", "Tagger", "Window"]
