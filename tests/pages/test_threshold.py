"""Each position of the control is checked against the patients themselves."""

import numpy as np
import pytest

import generator
from generator.disclosure import editions
from generator.pages.catalogue import site_of
from generator.pages.threshold import Thresholds
from tests.cohorts import patients, study


def view_of(table, model, **data):
    settings = study({"scores": "score", **model}, data=data, site={"pages": ["population"]})
    site = site_of(editions(generator.audit(settings, data=table).tables)[0])
    return Thresholds(site, "m", site.answers("m").facts)


def per_1000(table, threshold):
    flagged, event = table.score >= threshold, table.event == 1
    masks = (flagged, flagged & event, ~flagged & event, flagged & ~event)
    return [1000 * np.average(mask, weights=table.get("w")) for mask in masks]


@pytest.mark.parametrize("data", [{}, {"weight": "w"}, {"sensitivity": "confidential"}], ids=str)
def test_the_counts_are_those_of_the_patients_and_add_up(data):
    table = patients(5000, black_scores_lowered_by=0.8)
    if "weight" in data:
        table["w"] = np.where(table.event == 1, 1.0, 3.0)
    view = view_of(table, {"flag": {"threshold": 0.33}}, **data)
    assert view.choices[view.start].label == "33%"
    assert [choice.threshold for choice in view.choices] == sorted({choice.threshold for choice in view.choices})
    for rows, workloads in [(table, view.overall), (table[table.race == "Black"], view.workloads("race", "Black"))]:
        shown = [(choice, own) for choice, own in zip(view.choices, workloads, strict=True) if own]
        assert len(shown) > 8
        for choice, own in shown:
            rounding = 1.5 + (8000 / len(rows) if "sensitivity" in data else 0)
            counts = [own.flagged, own.found, own.missed, own.false_alarms]
            assert counts == pytest.approx(per_1000(rows, choice.threshold), abs=rounding)
            assert own.found + own.missed + own.false_alarms + own.others == 1000 and own.others >= 0


def test_the_distribution_has_bands_of_equal_width_with_their_true_shares():
    table = patients(5000)
    bands = view_of(table, {}).bands
    starts = [band.start for band in bands]
    assert np.diff(starts[1:]) == pytest.approx(0.05)
    for band, end in zip(bands, [*starts[1:], np.inf], strict=True):
        inside = table.score.between(band.start, end, inclusive="left")
        assert [band.cases, band.others] == pytest.approx([(inside & (table.event == own)).mean() for own in (1, 0)])


def test_a_top_share_that_parts_equal_scores_has_its_own_place_in_order():
    table = patients(3000)
    view = view_of(table.assign(score=(12 * table.score).round()), {"scale": "rank", "flag": {"top": 0.2}})
    flagged = [own.flagged for own in view.overall]
    assert (view.choices[view.start].label, flagged[view.start]) == ("the top 20%", 200)
    assert flagged == sorted(flagged, reverse=True)


def test_a_rare_outcome_is_counted_among_more_patients():
    table = patients(20_000)
    table["score"] /= 50
    table["event"] = (np.random.default_rng(1).random(len(table)) < table.score).astype(float)
    own = view_of(table, {}).in_use
    assert (own.patients, own.cases) == (10_000, round(table.event.sum() / 2))
