"""Lightning's `Trainer`, set up for the hardware at hand."""

import inspect
import io
import os
import pkgutil
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar, Timer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from seldzoo.core import config
from seldzoo.core.errors import UserError, suggest
from seldzoo.io import cache
from seldzoo.io.files import write_bytes

OURS = ("enable_checkpointing", "plugins", "default_root_dir", "barebones")
NUMBERS = ("max_epochs", "min_epochs", "max_steps", "min_steps", "num_nodes")


def trainer_options(given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The `--trainer.KEY` options, checked. `max_time` becomes seconds."""
    known = [name for name in inspect.signature(Trainer).parameters if name not in OURS]
    options = {}
    for key, value in config.as_tree(given, "trainer").items():
        if key not in known:
            raise UserError(f"There is no option --trainer.{key}. {suggest(key, known)}")
        if key == "max_time":
            value = _seconds(value)
        elif key in ("callbacks", "logger"):
            value = next(value.readings()) if isinstance(value, config.Flag) else value
            is_one = not isinstance(value, list | tuple)
            value = value if isinstance(value, bool | None) else [value] if is_one else [*value]
        elif key in NUMBERS:
            value = config.convert(int | None, value, f"trainer.{key}")
        elif isinstance(value, config.Flag):
            value = next(value.readings())
        options[key] = value
    if options.get("limit_test_batches") == 0:
        raise UserError("A run ends with its test. Set --trainer.limit_test_batches to 1 or more.")
    return options


def _seconds(value: Any) -> float | None:
    """Seconds, from a number, `DD:HH:MM:SS` or any end of it, or a timedelta or its arguments."""
    try:
        if isinstance(value, str) and value.startswith("{"):
            value = next(config.Flag(value).readings())
        if isinstance(value, Mapping):
            value = timedelta(**{unit: float(amount) for unit, amount in value.items()})
        if value is None or isinstance(value, timedelta):
            return value.total_seconds() if value else None
        parts = zip(reversed(str(value).split(":")), (1, 60, 3600, 86400), strict=False)
        return sum(float(part) * unit for part, unit in parts)
    except (TypeError, ValueError):
        raise UserError(
            f"--trainer.max_time cannot be {value!r}. Give seconds, or HH:MM:SS."
        ) from None


def _built(spec: Any, package: Any, base: type, **defaults: Any) -> Any:
    """A callback or a logger, from one of Lightning's names or from an import path."""
    if isinstance(spec, base):
        return spec
    tree = config.as_tree(spec, "trainer.callbacks")
    name = str(tree.pop("name", None) or tree.pop("class_path", None))
    tree |= tree.pop("init_args", {})
    known = {each.lower().removesuffix("logger"): each for each in package.__all__}
    try:
        short = known.get(re.sub(r"[-_]|logger$", "", name.lower()))
        kind = getattr(package, short) if short else pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        kind = None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(f"There is no {base.__name__} {name!r}. {suggest(name, package.__all__)}")
    taken = inspect.signature(kind).parameters
    return kind(**{key: defaults[key] for key in defaults.keys() & taken} | tree)


def fast_precision(accelerator: str = "auto") -> str:
    """bfloat16 where the hardware has it; elsewhere it would be slower than float32."""
    if accelerator != "cpu" and torch.cuda.is_available():
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        fast = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return "bf16-mixed" if fast else "32-true"


class SafeCheckpointIO(TorchCheckpointIO):
    """Resume states that a kill cannot corrupt, and that hold no code."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with io.BytesIO() as encoded:  # torch would not say that a disk is full
            torch.save(checkpoint, encoded)
            write_bytes(path, encoded.getvalue())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            return torch.load(path, "cpu", weights_only=True)  # type: ignore[no-any-return]
        except Exception:
            raise UserError(f"{path}: it is damaged. Remove it to train that stage anew.") from None


class StepLimit(Callback):
    """Hides `max_steps` while a run resumes, or it would go on in an epoch that is over."""

    def on_fit_start(self, trainer: Trainer, model: Any) -> None:
        self.steps, trainer.fit_loop.epoch_loop.max_steps = trainer.max_steps, -1

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        trainer.fit_loop.epoch_loop.max_steps = self.steps


def make_trainer(
    options: Mapping[str, Any],
    callbacks: Sequence[Callback] = (),
    folder: Path | None = None,
    loggers: Sequence[Logger] = (),
) -> Trainer:
    """The user's callbacks and loggers write into `folder`, unless they are told otherwise."""
    root = folder or cache.folder() / "lightning"
    # Apple's GPUs lack operations that the features need.
    accelerator = options.get("accelerator", "auto" if torch.cuda.is_available() else "cpu")
    seconds = options.get("max_time")
    timer = [Timer(timedelta(seconds=seconds), verbose=False)] if seconds else []
    settings = {
        "accelerator": accelerator,
        **_launched(),
        "precision": fast_precision(accelerator),
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        **options,
        "max_time": None,
        "max_steps": options.get("max_steps") or -1,
    }
    # Requeueing would leave a checkpoint that every later Trainer in that folder loads.
    is_srun = SLURMEnvironment.detect() and not TorchElasticEnvironment.detect()
    slurm = [SLURMEnvironment(auto_requeue=False)] if is_srun else []
    try:
        own = [_built(each, pl.callbacks, Callback) for each in options.get("callbacks") or ()]
        named = ["csv"] if options.get("logger") is True else options.get("logger") or ()
        loggers = [*loggers, *(_built(each, pl.loggers, Logger, save_dir=root) for each in named)]
        settings["callbacks"], settings["logger"] = [*timer, StepLimit(), *callbacks, *own], loggers
        settings["enable_progress_bar"] = any(isinstance(each, ProgressBar) for each in own)
        trainer = Trainer(
            **settings,
            enable_checkpointing=any(isinstance(each, Checkpoint) for each in own),
            default_root_dir=root,
            plugins=[SafeCheckpointIO(), *slurm],
        )
    except (MisconfigurationException, AttributeError, ImportError, TypeError, ValueError) as error:
        raise UserError(f"Lightning refuses these --trainer options: {error}") from None
    if getattr(trainer.strategy, "_start_method", "popen") != "popen":
        raise UserError(
            "Spawned or forked processes cannot hand back the best model. "
            "Use --trainer.strategy ddp, from a script or the command line."
        )
    return trainer


def _launched() -> dict[str, int]:
    """The processes that torchrun or srun has started, or else one."""
    for processes, nodes in (
        ("WORLD_SIZE", "GROUP_WORLD_SIZE"),
        ("SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES"),
    ):
        if processes in os.environ and nodes in os.environ:
            count = int(os.environ[nodes])
            return {"devices": int(os.environ[processes]) // count, "num_nodes": count}
    return {"devices": 1}


@contextmanager
def plain_signals() -> Iterator[None]:
    """Let signals end a run as they end any program. Lightning exits with 0 or 1 instead."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_ctrl_c)  # which Lightning leaves ignored
        raise stop.__context__ from None
