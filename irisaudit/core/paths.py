"""Where the app, its pages, the label schemes and the demo data lie."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# An editable install holds stale copies of these files, so a checkout's own come first.
_IN_CHECKOUT = (_PACKAGE.parent / "pyproject.toml").is_file() and (_PACKAGE.parent / "labels").is_dir()

ROOT = _PACKAGE.parent if _IN_CHECKOUT else _PACKAGE / "_bundled"
LABELS = ROOT / "labels"
DATASETS = ROOT / "datasets"
