"""A limit's status and a hash must give away nothing that the gate hides."""

import pandas as pd

import generator
from generator.audits.common.headcounts import Headcounts
from generator.audits.provenance import provenance
from generator.disclosure.audit_trail import public_provenance
from generator.stats.rounding import Rounder
from tests.cohorts import patients, study
from tests.disclosure.public import PublicTables


def gate_of(table, data=None, **sections):
    settings = study(data={"sensitivity": "confidential", **(data or {})}, **sections)
    return PublicTables(generator.audit(settings, data=table)._context)


def test_the_status_of_a_hidden_measure_is_the_same_on_either_side_of_the_limit():
    table = patients(100)
    gates = [gate_of(table, policy={"min_sensitivity": limit}) for limit in (0.01, 0.99)]
    assert [gate.context["policy"].status[0] for gate in gates] == ["met", "not_met"]
    low, high = (gate.public("policy").drop(columns="minimum") for gate in gates)
    pd.testing.assert_frame_equal(low, high)
    assert low.status[0] == "withheld"
    assert low[["estimate", "low", "high"]].isna().all(axis=None)


def test_a_limits_figures_are_the_public_ones_and_a_rare_group_is_not_named():
    table = patients(3000)
    table.loc[:9, "race"] = "Zanzibari"
    gap = {"attribute": "race", "groups": ["Black", "Zanzibari"], "measures": "sensitivity"}
    gate = gate_of(table, policy={"min_ppv": 0.3, "no_disparity": "race", "rule_out_gaps": gap})
    public = gate.public("policy")
    assert "Zanzibari" not in public.to_csv()
    assert public.status.tolist() == ["met", "met", "undetermined", "withheld"]
    assert public.estimate[0] == gate.public("metrics").query("group == 'all' and metric == 'ppv'").estimate.item()
    assert public.estimate[2] == gate.public("findings").query("group == 'Black'").gap.iloc[0]
    # Counting the comparisons of groups that are not shown would tell how many such groups there are.
    assert (public.comparisons[1], gate.context["policy"].comparisons[1]) == (15, 20)


def test_public_hashes_cover_only_what_is_published(monkeypatch):
    """With the rounding held fixed, data and settings that give the same figures give the same hashes."""
    monkeypatch.setattr(Headcounts, "rounder", Rounder("a" * 16))
    table = patients(1000)
    her = table.index == table.index[table.ward == "Medical"][0]
    guessed = table.assign(lab=table.lab.mask(her, 9.9), score=table.score + 1e-9 * her)
    model = {"scores": "score", "features": ["lab"]}
    gates = [
        gate_of(rows, {"exclude": {"ward": [ward]}}, model=model)
        for rows, ward in ((table.replace({"Cardiac": "A"}), "A"), (guessed.replace({"Cardiac": "B"}), "B"))
    ]
    one, other = (public_provenance(gate.context, gate.suppressor) for gate in gates)
    assert one == other
    first, second = (provenance(gate.context) for gate in gates)
    assert first.cohort_sha256 != second.cohort_sha256
    assert first.settings_sha256 != second.settings_sha256
    assert first.models["m"].sha256 != second.models["m"].sha256
