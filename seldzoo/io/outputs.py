"""Files that commands write. One is replaced only if it is provably our own, unedited.

The proof is a receipt in the cache, named by the file's path, its bytes and what it was made from.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.io import cache
from seldzoo.io.files import digest, file_digest


@dataclass(frozen=True)
class Output:
    """A file to write.

    Args:
        path: Where it goes.
        source: Tells what it is made from, such as a recording, from anything else.
        overwrite: Replace whatever is there.
    """

    path: Path
    source: str
    overwrite: bool = False

    def _receipt(self) -> Path:
        key = digest(self.path.resolve(), file_digest(self.path), self.source)
        return cache.folder() / "receipts" / key

    def check(self) -> None:
        """Refuse if writing would lose something."""
        if self.path.is_dir():
            raise UserError(f"{self.path}: this is a folder. Move it, or write elsewhere.")
        if self.path.exists() and not (self.overwrite or self._receipt().exists()):
            raise UserError(
                f"{self.path}: it exists, and is not an unedited result for the same input. "
                "Write elsewhere, or add --overwrite to replace it."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.check()
        before = self._receipt() if self.path.exists() else None
        yield self.path
        with suppress(OSError):  # without a receipt, the file is merely never replaced
            if before:
                before.unlink(missing_ok=True)
            (receipt := self._receipt()).parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
            if receipt.name.startswith("00"):  # one in 256, since trimming lists the whole cache
                cache.added(receipt)
