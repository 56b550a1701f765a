"""Opening a saved model without running any code from it."""

import json
import re
import warnings
import zlib
from codecs import BOM_UTF8
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import onnx
import sklearn
from google.protobuf.message import DecodeError

from generator.errors import InputError
from generator.models.errors import BAD_INPUT_ERRORS, UnusableModel, first_line
from generator.models.load.onnx_file import protobuf_parts
from generator.problems import quote, quote_some

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".jbl", ".sav", ".dill")
# Pickle's protocols, and the compressions in which joblib wraps them.
PICKLE_STARTS = (
    *(b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy", b"csklearn", b"cxgboost", b"(dp", b"(lp"),
    *(b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"),  # zlib
    *(b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00", b"\x04\x22\x4d\x18"),  # gzip, bzip2, xz, lzma and lz4
)
SKLEARN_VERSION = re.compile(rb'"_sklearn_version": *\{[^{}]*"content": *"\\"([\w.+]+)')
FROM_PYTHON = "pass the fitted object to `generator.audit(study, models={...})`"
# Beyond what skops trusts by itself. These hold only data, and trees are checked after loading.
TRUSTED = {
    "numpy.dtype",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRFClassifier",
}


def load_model(name: str, path: Path) -> Any:
    """Returns an object with `predict_proba`, or an ONNX graph."""
    try:
        content = path.read_bytes()
        if path.suffix.lower() in PICKLE_SUFFIXES or content.startswith(PICKLE_STARTS):
            raise UnusableModel(
                "is a pickle or joblib file, which can run any code when it is opened. If you trust it, convert it "
                'where it was made, with `skops.io.dump(joblib.load(path), "model.skops")` or XGBoost\'s '
                f'`model.save_model("model.json")`; or {FROM_PYTHON}'
            )
        if not content:
            raise UnusableModel("is empty")
        return _load_by_format(path, content)
    except UnusableModel as reason:
        raise InputError(f"models.{name}.file: {quote(path.name)} {reason}.") from None
    except ModuleNotFoundError as error:
        raise InputError(
            f"models.{name}.file: {quote(path.name)} needs a package that is not installed. Run "
            f"`pip install {str(error.name).partition('.')[0]}`."
        ) from None
    except (*BAD_INPUT_ERRORS, OSError, ImportError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"models.{name}.file: cannot read {quote(path.name)} as a model: {first_line(error)}."
        ) from None


def _load_by_format(path: Path, content: bytes) -> Any:
    """Knows the boosting libraries' files by how they begin, since those are saved under any name."""
    suffix, content = path.suffix.lower(), content.removeprefix(BOM_UTF8)
    keys = json.loads(content) if re.match(rb'\s*\{\s*"', content) else ()
    if content.startswith((b"tree\n", b"tree\r\n")):
        from generator.models.load.lightgbm_model import LightGBM

        return LightGBM.load(content)
    if content.startswith(b"CBM1") or "features_info" in keys:
        from generator.models.load.catboost_model import CatBoost

        return CatBoost.load(path, "json" if keys else "cbm")
    if "learner" in keys or content.startswith(b"{L"):
        from generator.models.load.xgboost_model import XGBoost

        return XGBoost.load(content)
    if "tree_info" in keys:
        raise UnusableModel('is LightGBM\'s `dump_model`, which it cannot load. Save it with `save_model("model.txt")`')
    if suffix not in (".onnx", ".skops"):
        raise UnusableModel(
            "is not a model as XGBoost (JSON or UBJ), LightGBM (text) or CatBoost (CBM or JSON) saves one with "
            f"`save_model`, nor an .onnx or .skops file. Convert it, or {FROM_PYTHON}"
        )
    return _load_onnx(content) if suffix == ".onnx" else _load_skops(content)


def _load_onnx(content: bytes) -> Any:
    try:
        graph = onnx.load_model_from_string(content)
    except DecodeError:
        raise UnusableModel("is not an ONNX model, or is damaged") from None
    if any(
        isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL for part in protobuf_parts(graph)
    ):
        raise UnusableModel(
            "keeps its weights in other files, which are never opened. Save it as one file, with "
            '`onnx.save(onnx.load(path), "model.onnx")`'
        )
    if not graph.graph.output:
        raise UnusableModel("is not an ONNX model")
    return graph


def _load_skops(content: bytes) -> Any:
    import skops.io

    _check_versions(ZipFile(BytesIO(content)))
    unknown = skops.io.get_untrusted_types(data=content)
    if untrusted := sorted(set(unknown) - TRUSTED):
        raise UnusableModel(
            f"holds untrusted types ({quote_some(untrusted)}), which could run any code. If you trust it, load it "
            f"yourself and {FROM_PYTHON}, or convert it to ONNX"
        )
    # It warns of a bug-fix release, which reads the same.
    with warnings.catch_warnings(action="ignore"):
        estimator = skops.io.loads(content, trusted=unknown)
    if not _trees_are_sound(estimator, np.inf, set()):
        raise UnusableModel("is damaged: one of its trees points outside itself. Save the model again")
    return estimator


def _check_versions(archive: ZipFile) -> None:
    """Refuses a file from another release of scikit-learn, which may read a model's attributes otherwise."""
    installed = sklearn.__version__
    schema = archive.read("schema.json")
    for saved in map(bytes.decode, SKLEARN_VERSION.findall(schema)):
        if saved.split(".")[:2] != installed.split(".")[:2]:
            raise UnusableModel(
                f"was saved with scikit-learn {saved}, and the installed {installed} may give other risks with it. "
                "Run clinaudit beside that release, or convert the model to ONNX where it was made, or audit its "
                "predictions with `scores`"
            )
    if b'"xgboost.core"' in schema:
        from generator.models.load.xgboost_model import check_binary

        for member in archive.namelist():
            check_binary(archive.read(member))


def _trees_are_sound(part: Any, width: float, seen: set[int]) -> bool:
    """Checks the indices of every tree in this part, which scikit-learn follows unchecked. It has `width` inputs."""
    if id(part) in seen:
        return True
    seen.add(id(part))
    if type(part).__name__ == "Tree":
        if not 0 < part.node_count <= part.capacity:
            return False
        return _nodes_are_sound(part.children_left != -1, part.children_left, part.children_right, part.feature, width)
    if type(part).__name__ == "TreePredictor":
        nodes = part.nodes
        sets = nodes["bitset_idx"][nodes["is_categorical"] != 0] < len(part.raw_left_cat_bitsets)
        return sets.all() and _nodes_are_sound(
            nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], width
        )
    inside: Any = ()
    if isinstance(part, list | tuple):
        inside = part
    elif isinstance(part, np.ndarray):
        inside = part.flat if part.dtype == object else ()
    elif not isinstance(part, type):
        members = part if isinstance(part, dict) else getattr(part, "__dict__", {})
        inside, width = members.values(), members.get("n_features_in_", width)
    return all(_trees_are_sound(member, width, seen) for member in inside)


def _nodes_are_sound(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: float
) -> bool:
    children = np.array([left[splits], right[splits]])
    onwards = (children > np.flatnonzero(splits)) & (children < len(splits))
    return bool(len(splits) and onwards.all() and ((feature[splits] >= 0) & (feature[splits] < width)).all())
