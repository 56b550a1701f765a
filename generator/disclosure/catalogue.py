"""Every table that may reach a public edition, with the rule that makes it safe."""

from generator.disclosure import (
    changes,
    charting,
    comparison,
    drift,
    drivers,
    label_choice,
    policy,
    remedies,
    training_data,
)
from generator.disclosure.areas import area_matches
from generator.disclosure.gate import Rule
from generator.disclosure.help_and_places import RULES as HELP_AND_PLACES

RULES: dict[str, Rule] = {
    "area_matches": area_matches,
    **HELP_AND_PLACES,
    "policy": policy.policy,
    "changes": changes.changes,
    "dates": changes.dates,
    "remedies": remedies.remedies,
    "remedy_moves": remedies.remedy_moves,
    "remedy_measures": remedies.remedy_measures,
    "remedy_advice": remedies.remedy_advice,
    "threshold_choice": remedies.threshold_choice,
    "enrolment": label_choice.enrolment,
    "enrolment_by_budget": label_choice.enrolment_by_budget,
    "concentration": label_choice.concentration,
    "displacement": label_choice.displacement,
    "matched_means": label_choice.matched_means,
    "matched_ratios": label_choice.matched_ratios,
    **training_data.RULES,
    **comparison.RULES,
    **drift.RULES,
    **charting.RULES,
    **drivers.RULES,
}
