"""Google's YAMNet as a seldzoo tagger."""

import os
import threading
import warnings
import zipfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from seldzoo import UserError
from seldzoo.core.geometry import normalised
from seldzoo.downloads.weights import yamnet_file
from seldzoo.events.classes import canonical
from seldzoo.inference import Tagger
from seldzoo.io.files import digest, file_digest

WINDOW, HOP = 15600, 7680
# The last layer has forgotten much that tells apart sounds which AudioSet does not. Earlier ones
# vary less from sound to sound, so they get more weight.
LAYERS = {"layer17/conv/Conv2D": 2.0, "layer23/conv/Conv2D": 1.5, "layer28/reduce_mean": 1.0}
_QUIET = threading.Lock()
# These describe a recording, and no source in it.
SETTINGS = ("silence", "inside", "outside", "reverberation", "echo", "field_recording")


class Yamnet(Tagger):
    """YAMNet's 521 AudioSet classes.

    Args:
        path: `yamnet.tflite`. By default the one that `seldzoo download yamnet` has fetched.
        threshold: The score below which a source is `other`.
    """

    def __init__(self, path: Path | None = None, threshold: float = 0.2) -> None:
        self.path = Path(path or os.environ.get("SELDZOO_YAMNET") or yamnet_file())
        if not self.path.is_file():
            raise UserError(
                f"{self.path}: there is no such file. Run `seldzoo download yamnet`, "
                "or name your yamnet.tflite with --tagger.path."
            )
        self.threshold, self._local = threshold, threading.local()
        try:
            with zipfile.ZipFile(self.path) as attached:
                labels = attached.read("yamnet_label_list.txt").decode().splitlines()
            tensors = self._interpreter().get_tensor_details()
            maps = {t["name"].rpartition("network/")[2]: t for t in tensors if len(t["shape"]) == 4}
            self._layers = [maps[name] for name in LAYERS]
        except (zipfile.BadZipFile, KeyError, ValueError):
            raise UserError(
                f"{self.path}: this is not YAMNet with its labels. Run `seldzoo download yamnet`."
            ) from None
        self.classes = [canonical(label.replace(",", " ")) for label in labels]
        self._is_source = np.array([canonical(n.partition(",")[0]) not in SETTINGS for n in labels])
        self.key = digest(file_digest(self.path), LAYERS)

    def _interpreter(self) -> Interpreter:
        """One for each thread, since it holds its input and output."""
        if not hasattr(self._local, "interpreter"):
            # Those layers are no outputs. Keeping every tensor costs little here, but is warned of.
            with _QUIET, warnings.catch_warnings(action="ignore"):
                interpreter = Interpreter(str(self.path), experimental_preserve_all_tensors=True)
            interpreter.allocate_tensors()
            self._local.interpreter = interpreter
        return self._local.interpreter

    def _tapped(self, audio: np.ndarray, tensors: list[dict]) -> list[np.ndarray]:
        """Each tensor's channels (window, channel), as their means over time and frequency."""
        interpreter, found = self._interpreter(), [list[np.ndarray]() for _ in tensors]
        audio = np.pad(audio, (0, max(0, WINDOW - len(audio))))
        spare, source = len(audio) - WINDOW, interpreter.get_input_details()[0]["index"]
        for start in np.linspace(0, spare, 1 + round(spare / HOP)).astype(int):
            interpreter.set_tensor(source, audio[start : start + WINDOW])
            interpreter.invoke()
            for tensor, own in zip(tensors, found, strict=True):
                values, (scale, zero) = (
                    interpreter.get_tensor(tensor["index"]),
                    tensor["quantization"],
                )
                mean = values.reshape(-1, values.shape[-1]).mean(0, np.float32)
                own.append((mean - zero) * (scale or 1))
        return [*map(np.array, found)]

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        (scores,) = self._tapped(audio, self._interpreter().get_output_details())
        return scores * self._is_source  # type: ignore[no-any-return]

    def embed(self, audio: np.ndarray) -> np.ndarray:
        layers = (np.sqrt(each.clip(0)) for each in self._tapped(audio, self._layers))
        weighted = zip(LAYERS.values(), layers, strict=True)
        return np.hstack([weight * normalised(each) for weight, each in weighted])
