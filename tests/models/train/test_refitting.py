import os
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from joblib import cpu_count, parallel_config
from joblib.parallel import ThreadingBackend
from xgboost import XGBClassifier

import generator
from generator.audits.training_data.refits import start_processes
from generator.audits.trust import primary_refits
from generator.models import inputs
from generator.models.explain import explanation
from generator.models.flagging import Cut
from generator.models.inputs import EncodedMatrix, Input
from generator.models.train import refitting, xgboost_training
from generator.models.train.learners import DEFAULTS, learner_named
from generator.workers import Workers
from tests.cohorts import FEATURES, patients, study
from tests.models.kinds import XGBOOST

INPUTS = [Input("a"), Input("b"), Input("c", tuple("uvwxyz"))]


def lesson(size=600):
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.normal(size=(size, 2)).round(1), random.integers(6, size=size)])
    outcome = (matrix[:, 0] + matrix[:, 2] % 2 + random.normal(size=size) > 1) * 1.0
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    return matrix, outcome, random.uniform(0.5, 2, size)


@pytest.mark.parametrize("cells_at_once", [10**6, 500], ids=["whole", "in batches"])
@pytest.mark.parametrize(
    "params", [{}, {"max_bin": 512, "base_score": 0.2}, {"tree_method": "approx"}, {"feature_weights": [1, 9, 1]}]
)
def test_boosting_gives_the_model_that_xgboosts_own_classifier_does(monkeypatch, params, cells_at_once):
    if "feature_weights" in params and XGBOOST < (3, 0):
        pytest.skip("its classifier has no such setting")
    monkeypatch.setattr(xgboost_training, "CELLS_AT_ONCE", cells_at_once)
    (matrix, outcome, weights), params = lesson(), {"n_estimators": 10, **params}
    own = XGBClassifier(**DEFAULTS["xgboost"] | params, random_state=3, n_jobs=1, enable_categorical=True)
    own.set_params(feature_types=["q", "q", "c"]).fit(matrix, outcome, sample_weight=weights)

    ours = learner_named("xgboost", INPUTS, params).fit(EncodedMatrix(tuple(matrix.T)), outcome, weights, 3)

    assert (ours.predict(matrix) == own.predict_proba(matrix)[:, 1]).all()


def test_an_encoded_matrix_reads_like_the_array_and_sends_only_its_own_rows():
    matrix, rows = lesson()[0], np.array([5, 5, 2, 599])
    part = EncodedMatrix(tuple(matrix.T)).changed({1: 7.0}).take(np.arange(600) > 0).take(rows - 1)
    expected = np.where([False, True, False], 7.0, matrix[rows])
    for key in (slice(None), 2, [3, 0], (slice(1, 3), 0), (slice(None), slice(-1)), expected[:, 0] > 0):
        np.testing.assert_array_equal(part[key], expected[key])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(part)), expected)
    assert len(pickle.dumps(part)) < 1000


def test_many_refits_scores_are_kept_out_of_memory_and_come_back_whole(monkeypatch):
    monkeypatch.setattr(refitting, "SCORE_BYTES_IN_MEMORY", 10_000)
    scores = np.random.default_rng(0).random((50, 30_000), dtype=np.float32)
    assert scores.size > inputs.CELLS_A_BATCH
    tracemalloc.start()
    refits = refitting.Refits(((Cut(number), own) for number, own in enumerate(scores)), 30_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes / 10
    assert all((own == scores[cut.score]).all() for cut, own in refits)
    np.testing.assert_allclose(refits.quantiles([0.025, 0.975]), np.quantile(scores, [0.025, 0.975], axis=0), atol=1e-7)


def test_many_small_fits_go_to_other_processes_and_others_stay():
    learner = learner_named("logistic", INPUTS)

    def where(cells, fits):
        return set(refitting.each_fit(Workers(2), learner, cells, lambda _: os.getpid(), range(fits)))

    assert os.getpid() not in where(1_000, 50)
    assert where(1_000, 5) == where(10**7, 50) == {os.getpid()}


@pytest.mark.parametrize("model", [None, {"train": "logistic", "features": FEATURES}])
def test_processes_start_early_only_for_a_model_that_is_refitted(model, monkeypatch):
    started = []
    monkeypatch.setattr(Workers, "start_processes", lambda self, ready: started.append(ready()))
    start_processes(generator.audit(study(model, training_data={}), data=patients(300)).tables)
    assert len(started) == bool(model)


@pytest.mark.parametrize("kind", ["forest", "xgboost", "logistic"])
def test_refits_in_processes_give_the_same_grades_as_on_one_core(kind):
    model = {"train": kind, "features": FEATURES, "params": {} if kind == "logistic" else {"n_estimators": 3}}
    settings = study(model, trust={"refits": refitting.FEWEST_FITS_FOR_PROCESSES})
    one, two = (generator.audit(settings, data=patients(600), jobs=jobs).tables for jobs in (1, 2))
    pd.testing.assert_frame_equal(one["trust_signals"], two["trust_signals"], check_exact=True)


@pytest.mark.parametrize(("cores", "limit", "left"), [(4, 2, 2), (2, 4, 2), (4, 0, 1), (None, 10**6, cpu_count())])
def test_a_limit_never_adds_cores_and_leaves_at_least_one(cores, limit, left):
    assert Workers(cores, "address").at_most(limit) == Workers(left, "address")


def test_no_work_goes_to_a_backend_that_the_caller_has_made_joblibs_default():
    class Elsewhere(ThreadingBackend):
        def configure(self, *args, **kwargs):
            raise AssertionError("patient data left for another backend")

    forest = learner_named("forest", INPUTS, {"n_estimators": 2})
    with parallel_config(backend=Elsewhere()):
        assert list(Workers(2).map(abs, range(-200, 0), ahead=3)) == list(range(200, 0, -1))
        assert len(forest.fit(*lesson(), 0).predict(lesson()[0])) == 600


def test_contributions_kept_in_single_precision_and_in_batches_give_the_same_report(monkeypatch, tmp_path):
    columns = {"lab": {"domain": "clinical"}, "visits": {"domain": "access"}}
    model, site = {"train": "logistic", "features": FEATURES}, {"pages": ["patients"], "patients": 3}
    settings = study(model, columns=columns, site=site, trust={"uncertainty": "percentile"})
    tables = generator.audit(settings, data=patients(600)).tables
    usual = {name: tables[name] for name in ("contributions", "importance", "help_parts", "score_gaps")}
    monkeypatch.setattr(explanation, "MOST_DOUBLES", 0)
    monkeypatch.setattr(explanation, "CELLS_A_BATCH", 1000)

    report = generator.audit(settings, data=patients(600))

    assert report.tables["contributions"]["lab"].dtype == np.float32
    for name, expected in usual.items():
        pd.testing.assert_frame_equal(report.tables[name], expected, check_dtype=False, rtol=1e-4, atol=1e-6)
    report.write(tmp_path / "site")
    assert len(list((tmp_path / "site" / "patients" / "0").glob("*.html"))) == 3


@pytest.mark.parametrize(
    ("limit", "named", "expected"),
    [
        (10**9, {}, (50, 50)),
        (1_000, {}, (30, 20)),
        (1_000, {"trust": {"refits": 50}}, (50, 20)),
        (1_000, {"training_data": {"draws": 50}}, (30, 50)),
    ],
)
def test_a_large_training_set_gets_fewer_refits_unless_the_study_names_a_number(monkeypatch, limit, named, expected):
    monkeypatch.setattr(refitting, "MOST_VALUES_FOR_ALL_REFITS", limit)
    sections = {"trust": {}, "training_data": {}} | named
    case = generator.audit(study({"train": "logistic", "features": FEATURES}, **sections), data=patients(600))._context
    assert (len(primary_refits(case).cuts), case.study.training_data.draws) == expected
