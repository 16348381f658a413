import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_alone_simulates_and_predicts():
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    script = (
        "import seldzoo.cli; print(seldzoo.__file__);"
        "seldzoo.cli.main('simulate --array phone --minutes 0.3 --out a'.split());"
        "seldzoo.cli.main('predict a --array phone'.split())"
    )
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    out = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert out.startswith(environment["PYTHONPATH"])
    assert "speech" in out
