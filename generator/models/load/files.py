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

from generator.errors import InputError
from generator.models.errors import MISFITS, Refusal, first_line
from generator.problems import quote, quote_some

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".jbl", ".sav", ".dill")
# Pickle's protocols, and the compressions in which joblib wraps them.
PICKLE_STARTS = (
    *(b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy", b"csklearn", b"cxgboost", b"(dp", b"(lp"),
    *(
        b"\x78\x01",
        b"\x78\x5e",
        b"\x78\x9c",
        b"\x78\xda",
        b"\x1f\x8b",
        b"BZh",
        b"\xfd7zXZ",
        b"\x5d\x00",
        b"\x04\x22\x4d\x18",
    ),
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
    """An object with `predict_proba`, or an ONNX graph."""
    try:
        content = path.read_bytes()
        if path.suffix.lower() in PICKLE_SUFFIXES or content.startswith(PICKLE_STARTS):
            raise Refusal(
                "is a pickle or joblib file, which can run any code when it is opened. If you trust it, convert it "
                'where it was made, with `skops.io.dump(joblib.load(path), "model.skops")` or XGBoost\'s '
                f'`model.save_model("model.json")`; or {FROM_PYTHON}'
            )
        if not content:
            raise Refusal("is empty")
        return _opened(path, content)
    except Refusal as refusal:
        raise InputError(f"models.{name}.file: {quote(path.name)} {refusal}.") from None
    except ModuleNotFoundError as error:
        raise InputError(
            f"models.{name}.file: {quote(path.name)} needs a package that is not installed. Run "
            f"`pip install {str(error.name).partition('.')[0]}`."
        ) from None
    except (*MISFITS, OSError, ImportError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"models.{name}.file: cannot read {quote(path.name)} as a model: {first_line(error)}."
        ) from None


def _opened(path: Path, content: bytes) -> Any:
    """The boosting libraries save under any name, so their files are known by how they begin."""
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
        raise Refusal('is LightGBM\'s `dump_model`, which it cannot load. Save it with `save_model("model.txt")`')
    if suffix not in (".onnx", ".skops"):
        raise Refusal(
            "is not a model as XGBoost (JSON or UBJ), LightGBM (text) or CatBoost (CBM or JSON) saves one with "
            f"`save_model`, nor an .onnx or .skops file. Convert it, or {FROM_PYTHON}"
        )
    return _onnx(content) if suffix == ".onnx" else _skops(content)


def _onnx(content: bytes) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    from generator.models.load.onnx_file import messages

    try:
        graph = onnx.load_model_from_string(content)
    except DecodeError:
        raise Refusal("is not an ONNX model, or is damaged") from None
    if any(isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL for part in messages(graph)):
        raise Refusal(
            "keeps its weights in other files, which are never opened. Save it as one file, with "
            '`onnx.save(onnx.load(path), "model.onnx")`'
        )
    if not graph.graph.output:
        raise Refusal("is not an ONNX model")
    return graph


def _skops(content: bytes) -> Any:
    import skops.io

    _check_versions(ZipFile(BytesIO(content)))
    unknown = skops.io.get_untrusted_types(data=content)
    if untrusted := sorted(set(unknown) - TRUSTED):
        raise Refusal(
            f"holds untrusted types ({quote_some(untrusted)}), which could run any code. If you trust it, load it "
            f"yourself and {FROM_PYTHON}, or convert it to ONNX"
        )
    # It warns of a bug-fix release, which reads the same.
    with warnings.catch_warnings(action="ignore"):
        estimator = skops.io.loads(content, trusted=unknown)
    if not trees_are_sound(estimator):
        raise Refusal("is damaged: one of its trees points outside itself. Save the model again")
    return estimator


def _check_versions(archive: ZipFile) -> None:
    """scikit-learn restores a model's attributes as they were, though another release may read them otherwise."""
    from sklearn import __version__ as installed

    schema = archive.read("schema.json")
    for saved in map(bytes.decode, SKLEARN_VERSION.findall(schema)):
        if saved.split(".")[:2] != installed.split(".")[:2]:
            raise Refusal(
                f"was saved with scikit-learn {saved}, and the installed {installed} may give other risks with it. "
                "Run clinaudit beside that release, or convert the model to ONNX where it was made, or audit its "
                "predictions with `scores`"
            )
    if b'"xgboost.core"' in schema:
        from generator.models.load.xgboost_model import check_binary

        for member in archive.namelist():
            check_binary(archive.read(member))


def trees_are_sound(estimator: Any) -> bool:
    return _is_sound(estimator, np.inf, set())


def _is_sound(part: Any, width: float, seen: set[int]) -> bool:
    """`width` is the number of inputs at this part."""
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
    if isinstance(part, np.ndarray):
        inside = part.flat if part.dtype == object else ()
    elif isinstance(part, list | tuple):
        inside = part  # type: ignore[assignment]
    else:
        members = part if isinstance(part, dict) else {} if isinstance(part, type) else getattr(part, "__dict__", {})
        inside, width = members.values(), members.get("n_features_in_", width)  # type: ignore[assignment]
    return all(_is_sound(member, width, seen) for member in inside)


def _nodes_are_sound(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: float
) -> bool:
    children = np.array([left[splits], right[splits]])
    onwards = (children > np.flatnonzero(splits)) & (children < len(splits))
    return bool(len(splits) and onwards.all() and ((feature[splits] >= 0) & (feature[splits] < width)).all())
