"""The light install is the project above, less its heavy dependencies."""

import re
import runpy
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

SHARED = ("description", "license", "requires-python", "scripts", "entry-points")
EXTRAS = ("sofa", "download", "hub", "live")


class LightMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root).parent
        full = tomllib.loads((root / "pyproject.toml").read_text())["project"]
        left_out = runpy.run_path(str(root / "seldzoo/core/errors.py"))["LEFT_OUT"]
        version = re.findall(r'__version__ = "(.+)"', (root / "seldzoo/__init__.py").read_text())[0]
        metadata |= {key: full[key] for key in SHARED} | {"version": f"{version}+light"}
        metadata["dependencies"] = [
            each for each in full["dependencies"] if each.partition(">")[0] not in left_out
        ]
        metadata["optional-dependencies"] = {e: full["optional-dependencies"][e] for e in EXTRAS}
