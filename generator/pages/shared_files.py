"""The files that belong to no kind of page: the charts' specifications, and the page for a wrong address."""

import base64
import hashlib
from collections.abc import Iterator
from typing import Any

from generator.pages.chart_kinds import chart_specs
from generator.pages.site import File, Site, data_script
from generator.resources import TEMPLATES


def shared_files(site: Site) -> Iterator[File]:
    yield site.page("404.html", "404.html", **not_found_parts())
    yield data_script("assets/chart-kinds.js", "chartKinds", chart_specs())


def not_found_parts() -> dict[str, Any]:
    """A host serves this page at any depth, where relative links break, so it carries its own style and script."""
    parts = {
        "style": (TEMPLATES / "assets" / "colours.css").read_text("utf-8")
        + (TEMPLATES / "not-found.css").read_text("utf-8"),
        "script": (TEMPLATES / "not-found.js").read_text("utf-8"),
    }
    hashes = {name: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for name, text in parts.items()}
    return {"hashes": hashes, **parts}
