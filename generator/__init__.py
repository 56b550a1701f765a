"""clinaudit: audit a clinical risk model and publish the result as a static site."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.resources import VERSION

if TYPE_CHECKING:
    from generator.api import Report, audit
    from generator.record.checking import check
    from generator.record.comparing import diff
    from generator.record.verifying import verify

__version__ = VERSION
__all__ = ["InputError", "Report", "audit", "check", "diff", "verify"]
_HOMES = {"check": "record.checking", "diff": "record.comparing", "verify": "record.verifying"}


def __getattr__(name: str) -> Any:
    # The pipeline imports pandas and SciPy, which `--help` should not wait for.
    if name in __all__:
        return getattr(import_module(f"generator.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
