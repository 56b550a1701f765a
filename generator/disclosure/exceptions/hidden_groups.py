"""What the declarations cannot say about hidden groups, gaps in score and limitations."""

import numpy as np

from generator.audits.cohort_summary import GroupSize
from generator.audits.explanations import BOTH_GROUPS
from generator.audits.limitations import UNSCORED
from generator.audits.performance import MetricRow
from generator.audits.slices import COUNTED, Slice
from generator.core.tables import EVERYONE, left_join
from generator.disclosure.suppression import Draft
from generator.stats.rounding import STEP, significant_figures


def slices(draft: Draft) -> None:
    """The ratio is that of the public counts. Its limits are a rounding step wider, so that they say no more."""
    rounder, exact, shown = draft.suppressor.rounder, draft.exact, draft.where(COUNTED)
    low, high = (rounder.count(exact[limit] * exact["expected"], shown) for limit in ("low", "high"))
    cases = (draft["observed"], np.maximum(low - STEP, 0), high + STEP)
    draft.set_interval("ratio", [significant_figures(count / draft["expected"], 3) for count in cases])


def slice_conditions(draft: Draft) -> None:
    """Conditions are published only where their rule is."""
    draft.keep(left_join(draft.exact, draft.suppressor.public(Slice), ["model", "slice"])["rule"] != "")


def slice_reach(draft: Draft) -> None:
    """The outcome rate is the one that `metrics` shows, so that the two cannot be played against each other."""
    exact, metrics = draft.exact, draft.suppressor.public(MetricRow)
    prevalence = metrics[(metrics["attribute"] == EVERYONE) & (metrics["metric"] == "prevalence")]
    overall = left_join(exact, prevalence, ["model"])
    steps = (exact["share"] * overall["n"] / STEP).round()
    findable = overall["estimate"] + (exact["findable_rate"] - exact["expected_rate"])
    draft["n"] = STEP * steps.where(steps > 2)
    draft["expected_rate"] = overall["estimate"]
    draft["findable_rate"] = significant_figures(findable.clip(upper=1))


def score_gaps(draft: Draft) -> None:
    """A gap is rounded as a share of its input's range, and then put back into its unit."""
    exact, influence = draft.exact, draft.exact["influence"].to_numpy()
    shares = (exact[name] / influence for name in ("gap", "low", "high"))
    rounded = draft.suppressor.rounder.coarse(*shares, rows=exact["rows"], shown=draft.where(BOTH_GROUPS))
    draft.set_interval("gap", [significant_figures(share * influence, 3) for share in rounded])


def limitations(draft: Draft) -> None:
    """That some patients have no score is said only beside their number: it would tell a hidden 1 from a hidden 0."""
    sizes = left_join(draft.exact.assign(attribute=EVERYONE, group=EVERYONE), draft.suppressor.public(GroupSize))
    draft.keep((draft.exact["feature"] != UNSCORED) | sizes["no_score"].notna())
