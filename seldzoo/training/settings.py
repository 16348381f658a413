"""Everything that decides a run, as `config.yaml` holds it."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt
from pydantic_core import to_jsonable_python

from seldzoo.core import config
from seldzoo.core.errors import UserError, suggest
from seldzoo.io.files import PathLike, read_yaml
from seldzoo.io.migrations import migrated_config
from seldzoo.io.runs import CONFIG_FILE
from seldzoo.training.assembly import task_flags
from seldzoo.training.trainer import trainer_options

PARTS = {"model": "models", "data": "data"}
TREES = (*PARTS, "task", "trainer")
PATH_OPTIONS = ("root", "sounds", "noise", "array", "extra", "checkpoint")


@dataclass(frozen=True)
class Settings:
    model: config.Tree = field(default_factory=dict)
    data: config.Tree = field(default_factory=dict)
    task: config.Tree = field(default_factory=dict)
    trainer: config.Tree = field(default_factory=dict)
    checkpoint: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> "Settings":
        """Checked settings from layers of options, of which later ones win."""
        values, known = layered(*layers), [each.name for each in dataclasses.fields(cls)]
        for key in values.keys() - set(known):
            raise UserError(f"There is no option {key!r}. {suggest(key, known)}")
        if "name" not in values["model"] and not values.get("checkpoint"):
            config.split("models", values["model"], "model")
        return cls(
            values["model"],
            config.with_data_name(values["data"]),
            task_flags(values["task"]),
            trainer_options(values["trainer"]),
            os.fspath(values["checkpoint"]) if values.get("checkpoint") else None,
            config.convert(NonNegativeInt, values.get("seed", 0), "seed"),
        )

    def written_out(self, model: config.Tree, data: config.Tree) -> dict[str, Any]:
        """Plain values that repeat the run from any folder, given the complete specs."""
        model = dict(model)
        for key, stage in self.model.items():
            if isinstance(stage, Mapping) and "checkpoint" in stage:
                model[key] = {"checkpoint": str(stage["checkpoint"]), **model[key]}
        trainer = dict(self.trainer)
        for key in ("callbacks", "logger"):  # objects cannot be written down
            if isinstance(trainer.get(key), list):
                trainer[key] = [each for each in trainer[key] if isinstance(each, str | dict)]
        values = vars(self) | {"model": model, "data": data, "trainer": trainer}
        return _absolute(
            to_jsonable_python(values, fallback=lambda each: getattr(each, "spec", None))
        )  # type: ignore[no-any-return]


def read_config(path: PathLike) -> dict[str, Any]:
    return migrated_config(read_yaml(path))


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {key: {} for key in TREES}
    for layer in layers:
        for key, value in layer.items():
            key = str(key).lower()
            if value is not None:
                values[key] = config.merge(values[key], value, key) if key in TREES else value
    return values


def _absolute(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {inner: _absolute(item, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_absolute(item, key) for item in value]
    is_path = key in PATH_OPTIONS and isinstance(value, str) and os.path.exists(value)
    is_name = (
        is_path
        and key in ("array", "checkpoint")
        and value in config.registry.KINDS[key + "s"].names()
    )
    return os.path.abspath(value) if is_path and not is_name else value


def settings_for(given: Mapping[str, Any], folder: PathLike | None, resume: bool) -> Settings:
    """The `given` options; with `resume`, laid over those of any run in `folder`."""
    if not resume:
        return Settings.of(given)
    if folder is None:
        raise UserError("--resume needs the run's folder. Give it as --out.")
    saved = Path(folder, CONFIG_FILE)
    return Settings.of(read_config(saved) if saved.exists() else {}, given)


def _with_defaults(key: str, saved: Any) -> config.Tree:
    """A saved part, with the defaults of any options that were added after it was saved."""
    options = {
        name: {k: v for k, v in value.items() if k != "checkpoint"}
        if isinstance(value, dict)
        else value
        for name, value in config.as_tree(saved).items()
    }
    return config.merge(config.complete(PARTS[key], options), saved)


def check_same_run(folder: Path, written: dict[str, Any]) -> None:
    """Refuse to resume under other settings. Only the trainer's may change."""
    if (folder / CONFIG_FILE).exists():
        saved = read_config(folder / CONFIG_FILE)
        for key in written.keys() - {"trainer"}:
            before = saved.get(key)
            if key in PARTS and written[key] != before:
                before = _with_defaults(key, before)
            if written[key] != before:
                raise UserError(
                    f"{folder}: the run there has other {key} options. "
                    "Resume it without them, or choose another --out."
                )
