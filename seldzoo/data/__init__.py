"""DataModules: labelled recordings, delivered to whatever task the model has."""

from seldzoo.batches import Recording
from seldzoo.data.base import Data
from seldzoo.io.audio import Samples
from seldzoo.io.audio_files import AudioFile

__all__ = ["AudioFile", "Data", "Recording", "Samples"]
