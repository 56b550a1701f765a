"""Opening an XGBoost file of any release. XGBoost itself skips, in silence, what it does not know in a newer one."""

import json
import re
import warnings
from typing import Any

import xgboost

from generator.models.complaints import Refusal

Version = tuple[int, ...]
INSTALLED: Version = tuple(map(int, xgboost.__version__.split(".")[:2]))
# The last release whose JSON is known here, and can be rewritten for an older library.
NEWEST_KNOWN = (3, 5)
FIRST_WITH_LISTED_INTERCEPTS = (3, 1)
# As binary JSON writes it: the key, the length of a list, and the release's three numbers.
BINARY_VERSION = re.compile(rb"\x07version\[#L\0{7}\x03i(.)i(.)i.", re.DOTALL)


def opened(content: bytes) -> tuple[xgboost.Booster, dict[str, Any]]:
    """The booster, and its JSON as its own release wrote it."""
    if not re.match(rb'\s*\{\s*"', content):
        version = check_binary(content)
        booster = _booster(content)
        return booster, json.loads(booster.save_raw("json")) | {"version": version}
    saved = json.loads(content)
    if (version := tuple(saved["version"][:2])) > INSTALLED:
        if version > NEWEST_KNOWN:
            raise _too_new(version)
        content = json.dumps(_in_older_form(json.loads(content), version), ensure_ascii=False).encode()
    return _booster(content), saved


def check_binary(content: bytes) -> Version:
    """The release that wrote a booster as binary JSON, which is refused if it is newer than the installed one."""
    version = max(((ord(major), ord(minor)) for major, minor in BINARY_VERSION.findall(content)), default=INSTALLED)
    if version > INSTALLED:
        raise _too_new(version, ', or save the model alone as JSON, with `save_model("model.json")`')
    return version


def _booster(content: bytes) -> xgboost.Booster:
    # Its warnings are about training: that `dart` or `gblinear` is to be retired.
    with warnings.catch_warnings(action="ignore"):
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        booster.save_config()
    return booster


def _in_older_form(saved: dict[str, Any], version: Version) -> dict[str, Any]:
    learner = saved["learner"]
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    model = booster.get("gbtree", booster)["model"]
    # Categories reach it as codes.
    model.pop("cats", None)
    if booster["name"] == "gbtree" and (weights := booster.pop("weight_drop", None) or model.pop("weight_drop", None)):
        learner["gradient_booster"] = {"name": "dart", "gbtree": booster, "weight_drop": weights}
    if INSTALLED < FIRST_WITH_LISTED_INTERCEPTS:
        sizes["base_score"], *others = set(sizes["base_score"].strip("[]").split(","))
        if others:
            raise _too_new(version)
    return saved


def _too_new(version: Version, otherwise: str = "") -> Refusal:
    theirs, ours = (".".join(map(str, own)) for own in (version, INSTALLED))
    return Refusal(
        f"was saved by XGBoost {theirs}, and the installed {ours} may misread it. Install {theirs} or later{otherwise}"
    )
