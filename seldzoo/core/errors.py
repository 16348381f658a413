"""The one exception for mistakes that the user can mend, and help with wording it."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

LEFT_OUT = ("torch", "lightning", "torchmetrics", "wandb", "matplotlib")


class UserError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put the name of a file in front of any user error raised inside."""
    try:
        yield
    except UserError as error:
        if str(error).startswith(str(subject)):
            raise
        raise UserError(f"{subject}: {error}") from None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UserError(f'This needs {module}. Run: pip install "seldzoo[{extra}]"') from None
    except OSError as error:
        raise UserError(f"{module} lacks a system library: {error}. Install that.") from None


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Say how to get a package that the light install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in LEFT_OUT:
            raise
        raise UserError(
            f"This needs {package}, which the light install leaves out. "
            "For everything, run `pip install .` in a clone of seldzoo."
        ) from None
