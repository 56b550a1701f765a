"""clinaudit: audit a clinical risk model and publish the result as a static site."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.garbage import seldom_collected
from generator.resources import VERSION

if TYPE_CHECKING:
    from generator.api import Report, audit
    from generator.register.combining import combine
    from generator.verification.check import check
    from generator.verification.diff import diff
    from generator.verification.verify import verify

__version__ = VERSION
__all__ = ["InputError", "Report", "audit", "check", "combine", "diff", "verify"]
_HOMES = {
    "combine": "register.combining",
    "check": "verification.check",
    "diff": "verification.diff",
    "verify": "verification.verify",
}


def __getattr__(name: str) -> Any:
    # The pipeline imports pandas and SciPy, which `--help` should not wait for.
    if name in __all__:
        with seldom_collected():
            return getattr(import_module(f"generator.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
