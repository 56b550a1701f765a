"""Rules for the comparison of labels."""

import numpy as np
import pandas as pd

from generator.audits import label_choice
from generator.audits.label_choice import CURVE_BINS, Contest
from generator.core.tables import EVERYONE, GROUP_KEYS, left_join, stack
from generator.disclosure.gate import Gate, all_large
from generator.stats import rounding
from generator.stats.quantiles import quantile_bins


class CappedContest(Contest):
    """A mean would show one patient's extreme cost, so values stop at those of the 13th person from each end."""

    def column(self, name: str) -> np.ndarray:
        return rounding.capped(super().column(name), self.context.cohort.people[self.rows])


def _contest(gate: Gate) -> Contest:
    assert gate.context.study.label_choice is not None
    return CappedContest(gate.context, gate.context.study.label_choice)


def enrolment_by_budget(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    contest, keys = _contest(gate), [*GROUP_KEYS, "budget"]
    baseline, frames = contest.settings.models[0], []
    for (model, budget), after in contest.enrolled.items():
        before = contest.enrolled[baseline, budget]
        masks = {"enrolled": after, "left": ~after, "lost": before & ~after, "gained": after & ~before}
        frames.append(gate.headcount(model, contest.rows, masks).assign(budget=budget))
    heads = left_join(table, stack(frames), keys)
    places = left_join(table.assign(attribute=EVERYONE, group=EVERYONE), stack(frames), keys)["enrolled_rows"]
    shown = all_large(heads, "enrolled", "left")
    rate, share = ("rate", "low", "high"), ("share_of_enrolled", "share_low", "share_high")
    # A share of nearly all the places would give away the few that are left.
    others = rounding.passes_suppression(places - table["enrolled"]) | (table["attribute"] == EVERYONE)
    public = table[keys].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")),
        enrolled=gate.round.count(table["enrolled"], shown),
        **rounding.named(rate, gate.round.rate(*(table[name] for name in rate), rows=table["n"], shown=shown)),
        **rounding.named(share, gate.round.rate(*(table[name] for name in share), rows=places, shown=shown & others)),
    )
    gap = (public["rate"] - left_join(public.assign(model=baseline), public, keys)["rate"]).where(table["gap"].notna())
    moved = all_large(heads, "lost", "gained")
    figures = gate.round.paired_gap(gap, table["gap_low"], table["gap_high"], rows=table["n"], shown=moved)
    return public.assign(**rounding.named(("gap", "gap_low", "gap_high"), figures))


def enrolment(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    at_top = table.assign(budget=_contest(gate).settings.top)
    public = left_join(at_top, gate.public("enrolment_by_budget"), [*GROUP_KEYS, "budget"]).drop(columns="budget")
    shown = public["gap_low"].notna()
    significant = table["significant"] & (shown | gate.may_judge(table, against_rest=False))
    return public.assign(
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
        significant=significant,
        direction=np.sign(table["gap"]).where(significant, 0),
    )


def concentration(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    contest, names, rows, people = _contest(gate), ("share", "low", "high"), [], []
    everyone, table = contest.partitions[0].cells, label_choice.concentration(contest)
    for row in table.itertuples():
        has_any = np.nan_to_num(contest.column(row.measure)) != 0
        enrolled = contest.enrolled[row.model, contest.settings.top]
        rows.append(has_any.sum())
        people.append(min(everyone.persons(has_any & enrolled)[0], everyone.persons(has_any & ~enrolled)[0]))
    figures = gate.round.coarse(*(table[name] for name in names), rows=rows, shown=rounding.passes_suppression(people))
    return table[["model", "measure"]].assign(**rounding.named(names, figures))


def displacement(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    contest, frames = _contest(gate), []
    settings = contest.settings
    before = contest.enrolled[settings.models[0], settings.top]
    sickest = contest.column(settings.need) >= table["sickest_from"].iloc[0]
    for model in settings.models[1:]:
        after = contest.enrolled[model, settings.top]
        masks = {"lost": before & ~after, "gained": after & ~before, "sickest": sickest}
        masks |= {f"not_{name}": ~mask for name, mask in masks.items()}
        for way in ("lost", "gained"):
            masks |= {f"sickest_{way}": masks[way] & sickest, f"others_{way}": masks[way] & ~sickest}
        frames.append(gate.headcount(model, contest.rows, masks))
    heads = left_join(table, stack(frames))
    shown = {name: all_large(heads, name, f"not_{name}") for name in ("lost", "gained", "sickest")}
    shown |= {f"sickest_{way}": all_large(heads, f"sickest_{way}", f"others_{way}") for way in ("lost", "gained")}
    common = rounding.passes_suppression(contest.partitions[0].cells.persons(sickest))[0]
    return table[GROUP_KEYS].assign(
        sickest_from=rounding.significant_figures(table["sickest_from"], shown=common),
        **{name: gate.round.count(table[name], visible) for name, visible in shown.items()},
    )


def _spread(contest: Contest, measure: str) -> tuple[dict[str, np.ndarray], float]:
    """Rows off the measure's floor and ceiling, and its unit: the mean of a yes-or-no measure is a count."""
    values = contest.column(measure)
    levels = np.unique(values[~np.isnan(values)])
    masks = {"above": values > levels.min(initial=np.inf), "below": values < levels.max(initial=-np.inf)}
    return masks, float(np.diff(levels).min()) if len(levels) > 1 else 1.0


def matched_means(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    contest, names, frames = _contest(gate), ("mean", "low", "high"), []
    need, table = contest.settings.need, gate.named_rows(label_choice.matched(contest)[0])
    for (model, measure), own in table.groupby(["model", "measure"], sort=False, observed=True):
        bins = quantile_bins(contest.scores(model) if model else contest.column(need), contest.weights, CURVE_BINS)
        masks, unit = _spread(contest, measure)
        # A bin that held nearly all of a group would tell each member's score.
        per_bin = [
            {name: mask & (bins == code) for name, mask in masks.items()} | {"elsewhere": bins != code}
            for code in range(CURVE_BINS)
        ]
        heads = stack(
            [gate.headcount(model, contest.rows, chosen).assign(bin=code) for code, chosen in enumerate(per_bin)]
        )
        shown = all_large(left_join(own, heads, [*GROUP_KEYS, "bin"]), *masks, "elsewhere")
        figures = gate.round.coarse(*(own[name] for name in names), rows=own["n"], shown=shown, influence=unit)
        level = gate.round.coarse(*[own["level"]] * 3, rows=own["n"], shown=shown, influence=_spread(contest, need)[1])[
            0
        ]
        public = own[[*GROUP_KEYS, "measure", "bin"]].assign(
            level=rounding.significant_figures(level), n=gate.round.count(own["n"])
        )
        frames.append(public.assign(**rounding.named(names, figures))[shown])
    return stack(frames) if frames else table[[*GROUP_KEYS, "measure"]]


def matched_ratios(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    contest, names = _contest(gate), ("ratio", "low", "high")
    table = gate.named_rows(label_choice.matched(contest)[1])
    measures = dict.fromkeys([contest.settings.need, *contest.settings.measures])
    heads = stack(
        [gate.headcount("", contest.rows, _spread(contest, name)[0]).assign(measure=name) for name in measures]
    )
    keys = ["attribute", "group", "measure"]
    own, other = (
        left_join(table, heads, keys),
        left_join(table.assign(group=gate.references(table["attribute"])), heads, keys),
    )
    shown = all_large(own, "above", "below") & all_large(other, "above", "below")
    rows = np.minimum(own["above_rows"], other["above_rows"])
    return table[[*GROUP_KEYS, "measure"]].assign(
        n=gate.round.count(table["n"], all_large(own, "n")),
        **rounding.named(names, gate.round.coarse(*(table[name] for name in names), rows=rows, shown=shown)),
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
    )
