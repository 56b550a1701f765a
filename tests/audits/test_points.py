import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

import generator
from generator.errors import InputError
from generator.stats.points import points_of
from tests.cohorts import study
from tests.points import MIRROR, assessed, braden_study, mirror_study, mirrored

ON_THE_SCALE = {
    "models": "threshold",
    "thresholds": "threshold",
    "threshold_choice": "threshold",
    "predictions": "risk",
    "points": "score",
    "tiers": "threshold",
}
WORDS = {"models": ["direction"], "tiers": ["scores"]}


def tables(settings, table):
    return generator.audit(settings, data=table, jobs=1).tables


@pytest.mark.parametrize("flag", [{}, {"flag": {"top": 0.2}}], ids=["worst tier", "share"])
def test_every_table_is_its_mirror_images_but_for_the_scores_which_stay_on_their_own_scale(flag):
    table = assessed(black_scores_raised_by=3)
    sections = {
        "data": {"time": "day", "site": "hospital"},
        "hidden_groups": {"columns": ["ward", "age"]},
        "label_choice": {"models": ["m", "other"], "need": "visits"},
    }
    both = braden_study(flag, **sections), mirror_study(flag, **sections)
    for settings in both:
        settings["models"]["other"] = {"outcome": "event", "scores": "score"}
    lower, mirror = map(tables, both, (table, mirrored(table)))
    assert list(lower) == list(mirror)
    assert {*ON_THE_SCALE, "drift", "remedy_predictions", "matched_means", "model_differences"} <= set(lower)
    assert "Black" in set(lower["conclusions"].query("model == 'm' and direction == 'too_low'").group)
    for name in lower:
        own, expected = (side[name].drop(columns=WORDS.get(name, [])) for side in (lower, mirror))
        if column := ON_THE_SCALE.get(name):
            expected[column] = expected[column].mask(expected.model == "m", MIRROR - expected[column])
        pd.testing.assert_frame_equal(own, expected, obj=name, atol=1e-6)


def test_the_rates_at_each_point_and_in_each_tier_are_those_counted_by_hand():
    table = assessed()
    found = tables(braden_study(), table)
    assert (found["predictions"].flagged == (table.braden <= 12)).all()
    auroc = found["metrics"].query("metric == 'auroc' and group == 'all'").estimate.item()
    assert auroc == pytest.approx(roc_auc_score(table.event, -table.braden))
    table["tier"] = pd.cut(table.braden, [0, 12, 18, 23], labels=["12 or less", "13 to 18", "19 or more"]).astype(str)
    for name, key, column in (("points", "score", "braden"), ("tiers", "scores", "tier")):
        for group, rows in (("all", table), ("Black", table[table.race == "Black"])):
            counts = rows.groupby(column).event.agg(["size", "sum", "mean"])
            own = found[name].query(f"group == {group!r}").set_index(key).sort_index()
            assert list(own.index) == list(counts.index)
            np.testing.assert_allclose(own[["n", "events", "rate"]], counts)
            limits = proportion_confint(counts["sum"], counts["size"], method="wilson")
            np.testing.assert_allclose(own[["low", "high"]], np.transpose(limits), atol=1e-6)
    at = found["thresholds"].query("group == 'all'")
    assert at.threshold.tolist() == list(range(23, 5, -1))
    np.testing.assert_allclose(at.flag_rate, [(table.braden <= point).mean() for point in at.threshold])


def test_a_rate_takes_the_rows_weights():
    table = assessed(600).assign(weight=lambda rows: 1 + 3 * rows.event)
    worst, own = table[table.braden <= 12], tables(braden_study(data={"weight": "weight"}), table)["tiers"]
    assert own.query("group == 'all'").rate.iloc[-1] == pytest.approx(np.average(worst.event, weights=worst.weight))


@pytest.mark.parametrize(
    ("scores", "model", "labels"),
    [
        ("braden", {"scale": "rank", "tiers": [15, 10, 16]}, ["9 or less", "10 to 14", "15", "16 or more"]),
        ("braden / 2", {"scale": "rank", "tiers": [6, 9]}, ["under 6", "6 to under 9", "9 or more"]),
        (
            "braden / 2",
            {"scale": "rank", "direction": "lower", "tiers": [6, 9]},
            ["over 9", "over 6, up to 9", "6 or less"],
        ),
        ("score * 100", {"scale": "percent", "tiers": [10, 30]}, ["under 10%", "10% to under 30%", "30% or more"]),
    ],
)
def test_tiers_are_worded_on_the_scores_own_scale(scores, model, labels):
    found = tables(study({"scores": "own", **model}), assessed(300).eval(f"own = {scores}"))
    assert found["tiers"].query("group == 'all'").scores.tolist() == labels


def test_a_score_of_nought_is_never_written_with_a_minus():
    found = tables(braden_study({"tiers": [0]}), assessed(300).eval("braden = braden // 13"))
    assert "-0.0" not in "".join(found[name][column].to_csv() for name, column in ON_THE_SCALE.items())


def test_points_are_the_even_steps_of_a_short_scale():
    assert points_of(np.array([0, 15, 25, 15.0])).tolist() == [0, 5, 10, 15, 20, 25]
    assert points_of(np.array([-1, 0.5, 0])).tolist() == [-1, -0.5, 0, 0.5]
    assert points_of(np.array([3.0])).tolist() == [3]
    assert [points_of(np.array(scores)) for scores in ([0.1, 1], [0, 1, 101], [0, 1e300])] == [None] * 3


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"scale": "percent"}, 'direction: .* `scale = "rank"`'),
        ({"direction": "low"}, "direction: .*lower"),
        ({"tiers": [12, 12]}, "tiers: a score is listed twice"),
        ({"tiers": [-12, -18]}, r"tiers: `braden` runs from \d+ to 23, so everyone is in one tier"),
        ({"scores": "score", "scale": "probability", "direction": "higher"}, "tiers: 12 is not a risk from 0 to 1"),
        ({"scores": None, "train": "logistic", "features": ["age"]}, "tiers: these apply only with `scores`"),
    ],
)
def test_a_setting_that_cannot_be_right_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        tables(braden_study(model), assessed(300))
