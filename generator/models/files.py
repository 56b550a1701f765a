"""Opening a saved model without running any code from it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from generator.errors import InputError
from generator.models.complaints import first_line
from generator.models.tree_soundness import trees_are_sound
from generator.study.problems import quote, quote_some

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
FROM_PYTHON = "pass the fitted object to `generator.audit(study, models={...})`"
# Beyond what skops trusts by itself. These hold only data, and trees are checked after loading.
TRUSTED = {
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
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


class Refusal(Exception):
    """Why the file is not used, as the end of a sentence that begins with its name."""


def load_model(name: str, path: Path) -> Any:
    """An object with `predict_proba`, or an ONNX graph."""
    loaders = {".json": _xgboost, ".ubj": _xgboost, ".onnx": _onnx, ".skops": _skops}
    suffix = path.suffix.lower()
    try:
        content = path.read_bytes()
        if suffix in PICKLE_SUFFIXES or content.startswith(PICKLE_STARTS):
            raise Refusal(
                "is a pickle or joblib file, which can run any code when it is opened. If you trust it, convert it "
                'where it was made, with `skops.io.dump(joblib.load(path), "model.skops")` or XGBoost\'s '
                f'`model.save_model("model.json")`; or {FROM_PYTHON}'
            )
        if suffix not in loaders:
            raise Refusal(
                f"is not an XGBoost (.json, .ubj), ONNX (.onnx) or skops (.skops) file. Convert it, or {FROM_PYTHON}"
            )
        if not content:
            raise Refusal("is empty")
        return loaders[suffix](content)
    except Refusal as refusal:
        raise InputError(f"models.{name}.file: {quote(path.name)} {refusal}.") from None
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(
            f"models.{name}.file: cannot read {quote(path.name)} as a model: {first_line(error)}."
        ) from None


def _xgboost(content: bytes) -> Any:
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(content))
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if objective not in ("binary:logistic", "reg:logistic", "multi:softprob"):
        raise Refusal(
            f"has the objective `{objective}`, so it does not give a risk. Put its predictions in a column, and "
            'audit them with `scores` and `scale = "rank"`'
        )
    booster.set_attr(scikit_learn=None)
    classifier = xgboost.XGBClassifier(n_jobs=1, enable_categorical=True)
    classifier.load_model(booster.save_raw())
    return classifier


def _onnx(content: bytes) -> Any:
    import onnx

    graph = onnx.load_model_from_string(content)
    if any(isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL for part in _messages(graph)):
        raise Refusal(
            "keeps its weights in other files, which are never opened. Save it as one file, with "
            '`onnx.save(onnx.load(path), "model.onnx")`'
        )
    if not graph.graph.output:
        raise Refusal("is not an ONNX model")
    return graph


def _messages(message: Any) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(part)


def _skops(content: bytes) -> Any:
    import skops.io

    unknown = skops.io.get_untrusted_types(data=content)
    if untrusted := sorted(set(unknown) - TRUSTED):
        raise Refusal(
            f"holds untrusted types ({quote_some(untrusted)}), which could run any code. If you trust it, load it "
            f"yourself and {FROM_PYTHON}, or convert it to ONNX"
        )
    estimator = skops.io.loads(content, trusted=unknown)
    if not trees_are_sound(estimator):
        raise Refusal("is damaged: one of its trees points outside itself. Save the model again")
    return estimator
