"""Retake docs/mlflow.png from the runs of `make repro`. Needs chromium on the PATH.

Run it from the project's root: .venv/bin/python scripts/screenshot_mlflow.py
"""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from browser import mlflow_ui, render  # noqa: E402

picture = ROOT / "docs" / "mlflow.png"
with mlflow_ui(Path.cwd()) as address:
    page = render(address, f"--screenshot={picture}", "--window-size=1500,1250")
if str(Path.cwd()) in page:
    picture.unlink()
    sys.exit("the page shows a path of this machine, so the picture was not kept")
print(f"Wrote {picture}")
