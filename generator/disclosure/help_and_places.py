"""Rules for kinds of help and for scarce places."""

import numpy as np
import pandas as pd

from generator.audits.help_models import FULL, variants
from generator.audits.help_parts import DRIVERS, helped_model, summarised_rows
from generator.audits.place_rules import RISK, Programme
from generator.core.tables import GROUP_KEYS, left_join, stack
from generator.disclosure.gate import CORNERS, Gate, Rule, all_large, corners
from generator.stats import rounding
from generator.stats.measures import FEW_SCORES

Columns = dict[str, np.ndarray | pd.Series]


def help_inputs(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model", "feature", "domain"]]


def place_terms(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model", "term", "value", "setting"]]


def help_drivers(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    model, parts = helped_model(gate.context), gate.context["help_parts"]
    rows, frames = summarised_rows(model, parts), []
    drivers, outweighed = parts["driver"].to_numpy()[rows], parts["untagged_is_larger"].to_numpy()[rows]
    for driver in DRIVERS:
        own = drivers == driver
        masks = {"own": own, "rest": ~own, "outweighed": own & outweighed, "leading": own & ~outweighed}
        frames.append(gate.headcount(model.name, rows, masks).assign(driver=driver))
    heads, names = left_join(table, stack(frames), [*GROUP_KEYS, "driver"]), ("share", "low", "high")
    flagged = all_large(left_join(table, gate.confusion), "flagged", "unflagged") & all_large(heads, "n")
    shown = flagged & all_large(heads, "own", "rest")
    return table[[*GROUP_KEYS, "driver", "support"]].assign(
        n=gate.round.count(table["n"], flagged),
        patients=gate.round.count(table["patients"], shown),
        untagged_larger=gate.round.count(table["untagged_larger"], shown & all_large(heads, "outweighed", "leading")),
        **gate.round.rate_columns(table, names, shown),
    )


def help_models(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    found, keys = gate.context.once(variants), [*GROUP_KEYS, "inputs"]
    frames = [
        gate.headcount(found.model.name, found.rows, _masks(found.event, after, found.flags[FULL])).assign(inputs=name)
        for name, after in found.flags.items()
    ]
    heads, baseline = left_join(table, stack(frames), keys), table[keys].assign(inputs=FULL)
    # The AUROC of a score with few values, as from one yes-or-no input, is a count in disguise.
    varied = table["inputs"].map({name: len(np.unique(own)) > FEW_SCORES for name, own in found.scores.items()})
    shown = all_large(heads, "cases", "others") & (varied.to_numpy(bool) | all_large(heads, *CORNERS))
    rarer, names = np.minimum(heads["cases_rows"], heads["others_rows"]), _limits("auroc")
    area = np.clip(gate.round.coarse(*(table[name] for name in names), rows=rarer, shown=shown, influence=0.5), 0, 1)
    public = table[[*keys, "stand_in"]].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")), **dict(zip(names, area, strict=True))
    )
    public = public.assign(**_gap(gate, table, public, baseline, "auroc", rows=2 * rarer, shown=shown))
    return _with_reach(gate, table, public, heads, baseline)


def places(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    programme, keys = gate.context.once(Programme), [*GROUP_KEYS, "rule", "quota_by"]
    frames = [
        gate.headcount(
            programme.model.name, programme.rows, _masks(programme.event, after, programme.by_risk), only=quota_by
        ).assign(rule=rule, quota_by=quota_by)
        for (rule, quota_by), after in programme.choices.items()
    ]
    heads, baseline = left_join(table, stack(frames), keys), table[keys].assign(rule=RISK, quota_by="")
    shown, names = all_large(heads, "chosen", "left"), _limits("rate")
    public = table[keys].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")),
        chosen=gate.round.count(table["chosen"], shown),
        gained=gate.round.count(table["gained"], all_large(heads, "gained", "never")),
        lost=gate.round.count(table["lost"], all_large(heads, "lost", "kept")),
        **gate.round.rate_columns(table, names, shown),
    )
    moved = all_large(heads, "moved")
    public = public.assign(**_gap(gate, table, public, baseline, "rate", rows=table["n"], shown=moved))
    by_outcome = {
        f"cases_{way}": all_large(heads, *(f"{side}_{part}" for side in ("cases", "others") for part in (way, rest)))
        for way, rest in (("gained", "never"), ("lost", "kept"))
    }
    moves = {name: gate.round.count(table[name], visible) for name, visible in by_outcome.items()}
    return _with_reach(gate, table, public, heads, baseline).assign(**moves)


def _limits(name: str) -> tuple[str, str, str]:
    return name, f"{name}_low", f"{name}_high"


def _masks(event: np.ndarray, after: np.ndarray, before: np.ndarray) -> dict[str, np.ndarray]:
    moves = {
        "gained": after & ~before,
        "lost": before & ~after,
        "kept": before & after,
        "never": ~before & ~after,
        "moved": before != after,
    }
    sides = {"cases": event, "others": ~event}
    crossed = {f"{side}_{way}": sides[side] & moves[way] for side in sides for way in moves}
    return {"chosen": after, "left": ~after, **moves, **sides, **crossed, **corners(event, after)}


def _with_reach(
    gate: Gate, table: pd.DataFrame, public: pd.DataFrame, heads: pd.DataFrame, baseline: pd.DataFrame
) -> pd.DataFrame:
    shown, names, cases = all_large(heads, *CORNERS), _limits("reach"), table["cases"]
    public = public.assign(
        cases=gate.round.count(cases, all_large(heads, "cases", "others")),
        cases_reached=gate.round.count(table["cases_reached"], shown),
        **rounding.named(names, gate.round.rate(*(table[name] for name in names), rows=cases, shown=shown)),
    )
    moved = all_large(heads, "cases_moved")
    return public.assign(**_gap(gate, table, public, baseline, "reach", rows=cases, shown=moved))


def _gap(
    gate: Gate,
    table: pd.DataFrame,
    public: pd.DataFrame,
    baseline: pd.DataFrame,
    name: str,
    *,
    rows: pd.Series,
    shown: np.ndarray,
) -> Columns:
    """The difference of two public figures. In a large group its direction stays, as a verdict does."""
    names = _limits(f"{name}_gap")
    gap = public[name] - left_join(baseline, public, list(baseline.columns))[name]
    gap, is_large = gap.where(table[names[0]].notna() & shown), gate.may_judge(table, against_rest=False)
    return {
        **rounding.named(names, gate.round.paired_gap(gap, table[names[1]], table[names[2]], rows=rows, shown=shown)),
        f"{name}_p_adjusted": rounding.p_band(table[f"{name}_p_adjusted"], gap.notna()),
        f"{name}_direction": table[f"{name}_direction"] * (gap.notna() | is_large),
    }


RULES: dict[str, Rule] = {rule.__name__: rule for rule in (help_inputs, help_drivers, help_models, places, place_terms)}
