"""Models that run on ONNX Runtime: any exported file, and the graphs of the pretrained one."""

import base64
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pydantic

from seldzoo.arrays import ArraySpec
from seldzoo.core import config
from seldzoo.core.errors import UserError, concerning
from seldzoo.events import Events
from seldzoo.inference.graphs import Graph, GraphDetector, GraphLocator, GraphTagger
from seldzoo.inference.locating import unnamed
from seldzoo.inference.naming import renamed, task_named_by
from seldzoo.inference.runner import Detector, Runner
from seldzoo.inference.sources import SourceRunner
from seldzoo.inference.tagging import THRESHOLD, Namer, Tagger
from seldzoo.inference.windows import Window
from seldzoo.io.checkpoints import check_self_contained, read_model_file
from seldzoo.io.files import PathLike
from seldzoo.io.hubs import shipped
from seldzoo.task import Task

PRETRAINED, FACTS_FILE = ("any-array", "locator"), "facts.json"
_Count = Annotated[int, pydantic.Field(ge=1, le=5000)]
OPTIONS = ("threshold", "name_threshold")


class Facts(pydantic.BaseModel):
    """What an export says of itself. Each field is a key of its metadata, in JSON.

    Attributes:
        window: The frames that its graph reports at a time, and those before and after them.
        block_frames: How many frames make a block, for a model that hears whole blocks.
        design: For `any-array` and `locator`, what an array's tables are made from.
        stages: Their stages, as compressed graphs that take their weights from the file itself.
        body: The length and the CRC of what comes before the metadata, which the stages rely on.
    """

    task: dict[str, Any]
    labels: list[str]
    threshold: config.Share
    class_thresholds: dict[str, config.Share] = {}
    model: dict[str, Any]
    trained_on: list[str] = []
    window: tuple[pydantic.PositiveInt, pydantic.NonNegativeInt, pydantic.NonNegativeInt] | None = (
        None
    )
    block_frames: pydantic.PositiveInt = 1
    design: tuple[list[_Count], _Count, int, _Count, _Count, pydantic.PositiveFloat] | None = None
    tagger_classes: list[str] = []
    name_threshold: config.Share = THRESHOLD
    stages: dict[str, str] = {}
    body: tuple[int, int] = (0, 0)


class OnnxModel:
    """Serves `predict`, streams and `test` as the torch module does that it was exported from.

    Args:
        stages: By name. `whole` is an export's own graph, from audio to detections.
        any_array: Whether it serves every array, and not only its task's.
    """

    def __init__(self, facts: Facts, stages: dict[str, Graph], any_array: bool = False) -> None:
        check_self_contained(facts.task.get("array"))
        self.facts, self.stages, self.any_array = facts, stages, any_array
        self.seldzoo_trained_on = facts.trained_on  # which a test leaves out
        self.task, self.threshold = (
            Task(**config.resolve(Task, facts.task, "task")),
            facts.threshold,
        )

    def runner(self) -> Runner:
        window = self.facts.window and Window(*self.facts.window)
        detector = GraphDetector(self.stages["whole"], self.task, window, self.threshold)
        detector.block_frames = self.facts.block_frames
        if self.threshold == self.facts.threshold:
            detector.class_thresholds = self.facts.class_thresholds
        return Runner(detector)

    def predict(self, audio: Any, *arguments: Any, **options: Any) -> Events:
        """What sounded in a file or in samples. See `seldzoo.inference.Runner.predict`."""
        return self.runner().predict(audio, *arguments, **options)


class OnnxLocator(OnnxModel):
    def namer(self) -> Namer | None:
        return None

    def runner(self) -> SourceRunner:
        assert self.facts.design
        locator = GraphLocator(self.stages, self.facts.design, self.task, self.threshold)
        whole = Detector(None, self.task, threshold=self.threshold)
        whole.any_array = self.any_array
        return SourceRunner(whole, locator, self.namer())


class OnnxAnyArray(OnnxLocator):
    def __init__(self, facts: Facts, stages: dict[str, Graph], any_array: bool = False) -> None:
        super().__init__(facts, stages, any_array)
        tagger = GraphTagger(stages["tagger"], facts.tagger_classes, facts.name_threshold)
        self._namer = Namer(tagger, self.task.classes)

    def namer(self) -> Namer:
        return self._namer

    def naming(
        self,
        tagger: config.Spec | Tagger | None = None,
        classes: Sequence[str] | None = None,
        examples: PathLike | None = None,
        array: ArraySpec | None = None,
        trust_array: bool = False,
    ) -> "OnnxAnyArray":
        """As `seldzoo.models.any_array.AnyArray.naming`."""
        model = OnnxAnyArray(self.facts, self.stages, self.any_array)
        model.threshold = self.threshold
        model._namer = renamed(self.runner(), tagger, classes, examples, array, trust_array)
        model.seldzoo_trained_on = [*self.seldzoo_trained_on, *model._namer.tagger.trained_on]
        model.task = task_named_by(model._namer, self.task)
        return model


def _built(facts: Facts, stages: dict[str, Graph], any_array: bool, **options: Any) -> OnnxModel:
    kind = OnnxAnyArray if "tagger" in stages else OnnxLocator if "locator" in stages else OnnxModel
    for key, value in options.items():
        if (name := config.option_name(key)) not in OPTIONS[: 1 + ("tagger" in stages)]:
            raise UserError(f"A graph has no option {key}. Set it on the model, and export that.")
        setattr(facts, name, config.convert(config.Share, value, f"model.{key}"))
        facts.class_thresholds = {}
    return kind(facts, stages, any_array)


def _shipped() -> tuple[Facts, dict[str, Graph]]:
    folder = shipped("any-array")
    stages = {path.stem: Graph(path.read_bytes()) for path in folder.glob("*.onnx")}
    return Facts.model_validate_json((folder / FACTS_FILE).read_bytes()), stages


def pretrained(name: str, **options: Any) -> OnnxModel:
    """One of `PRETRAINED`."""
    facts, stages = _shipped()
    if name == "locator":
        del stages["tagger"]
        facts.task = unnamed(Task(**facts.task)).replace(other="sound").to_dict()
    return _built(facts, stages, True, **options)


def read_export(path: Path, **options: Any) -> OnnxModel:
    with concerning(path):
        content = read_model_file(path)
        try:
            texts = Graph(content).metadata()
            facts = Facts(
                **{key: json.loads(texts[key]) for key in texts.keys() & Facts.model_fields}
            )
            stages = {
                name: Graph(zlib.decompress(base64.b64decode(text)), content)
                for name, text in facts.stages.items()
            }
        except Exception:  # onnxruntime's errors share no base class
            raise UserError(
                "this is no export of seldzoo's, or it is damaged. Run `seldzoo export` again."
            ) from None
        if stages and zlib.crc32(content[: facts.body[0]]) != facts.body[1]:
            raise UserError("it has been changed since its export. Run `seldzoo export` again.")
        return _built(facts, stages | {"whole": Graph(content)}, False, **options)


class Everyday(GraphTagger):
    """Speech and 56 everyday sounds. It is the tagger that `any-array` ships with.

    Args:
        threshold: The score below which a source is `other`.
    """

    def __init__(self, threshold: config.Share = THRESHOLD) -> None:
        facts, stages = _shipped()
        super().__init__(stages["tagger"], facts.tagger_classes, threshold)
