"""firebase.json: the folder to upload, a check before each upload, and the headers to serve it with."""

import json
import re
from pathlib import Path
from typing import Any

from generator.manifest.built_site import HOST_FILES, LITTER
from generator.publish.hosts import existing_text, name_within, would_overwrite, write_text
from generator.publish.hosts.release import Release
from generator.resources import TEMPLATES

NAME = "firebase.json"
PAGE_POLICY = re.compile(r'http-equiv="Content-Security-Policy" content="([^"]*)"')
HASH = re.compile(r" 'sha256-[^']*'")


def write_settings(release: Release, root: Path) -> Path:
    """Adds `hosting` to firebase.json. Of an existing one, only the hashes in our own policy are ever renewed."""
    path, hosting = root / NAME, _hosting(release, root)
    try:
        settings = json.loads(existing_text(path) or "{}")
    except ValueError:
        raise would_overwrite(path) from None
    if not isinstance(settings, dict) or _unhashed(settings.get("hosting", hosting)) != _unhashed(hosting):
        raise would_overwrite(path)
    if settings.get("hosting") != hosting:
        write_text(path, json.dumps(settings | {"hosting": hosting}, indent=2, ensure_ascii=False) + "\n")
    return path


def outdated_notes(release: Release, root: Path) -> list[str]:
    """Says if firebase.json no longer allows the 404 page, whose hashes change between versions of clinaudit."""
    settings = existing_text(root / NAME) or ""
    if HASH.search(settings) and not all(item in settings for item in HASH.findall(_policy(release.folder))):
        return [f"The policy in {NAME} is older than the site's 404 page. Run `clinaudit host firebase` to renew it."]
    return []


def _hosting(release: Release, root: Path) -> dict[str, Any]:
    study = "" if release.is_demo or release.study_file is None else f' "{name_within(release.study_file, root)}"'
    headers = json.loads((TEMPLATES / "hosts" / "headers.json").read_text("utf-8"))
    headers = {"Content-Security-Policy": _policy(release.folder), **headers}
    return {
        "public": name_within(release.folder, root),
        # These are the files that the check passes over.
        "ignore": ["**/.*", "**/.*/**", *(f"**/{name}" for name in (*HOST_FILES, *LITTER) if not name.startswith("."))],
        # Firebase sets RESOURCE_DIR to the folder that it is about to upload, even if `public` has been edited.
        "predeploy": [f'clinaudit host check{study} --out "$RESOURCE_DIR"'],
        "headers": [{"source": "**", "headers": [{"key": key, "value": value} for key, value in headers.items()]}],
    }


def _policy(site: Path) -> str:
    """Allows what either kind of page allows itself, since the 404 page is served at any address.

    A browser enforces the page's own policy as well, so no page gains anything by the union.
    """
    allowed: dict[str, list[str]] = {}
    for page in ("index.html", "404.html"):
        for policy in PAGE_POLICY.findall((site / page).read_text("utf-8")):
            for directive, *sources in map(str.split, policy.split(";")):
                allowed.setdefault(directive, []).extend(sources)
    # A page cannot forbid framing from inside itself.
    allowed |= {"frame-ancestors": ["'none'"], "form-action": ["'none'"]}
    return "; ".join(" ".join([directive, *dict.fromkeys(sources)]) for directive, sources in allowed.items())


def _unhashed(hosting: object) -> str:
    return HASH.sub("", json.dumps(hosting, sort_keys=True))
