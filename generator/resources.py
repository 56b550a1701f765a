"""The version, and where the templates, prose and demo are: in an installed package, or beside it in a checkout."""

from pathlib import Path

VERSION = "0.2.0.dev0"

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
CONTENT = _ROOT / "content"
DEMO_STUDY = _ROOT / "data" / "demo.toml"
