"""Every audit, and the conclusions drawn from them."""

import pkgutil
from importlib import import_module

from generator import audits
from generator.audits.common.context import Audit
from generator.conclusions import tables


def _all_audits() -> tuple[Audit, ...]:
    """Finds each `Audit` that a module of `generator.audits` defines. Each runs when its tables are read."""
    modules = [import_module(found.name) for found in pkgutil.walk_packages(audits.__path__, "generator.audits.")]
    found = [value for module in [*modules, tables] for value in vars(module).values() if isinstance(value, Audit)]
    return tuple({id(audit): audit for audit in found}.values())


AUDITS = _all_audits()
