"""What the other audits found that a remedy might address, and so which models and attributes to try remedies on."""

from dataclasses import dataclass

from generator.audits.case import Case
from generator.audits.findings import DIRECTNESS
from generator.cohort.cohort import EVERYONE
from generator.study.schema import Study

MOST_TRIALS = 6


@dataclass(frozen=True)
class Concern:
    model: str
    attribute: str
    group: str
    kind: str  # "disparity", "label", "miscalibrated" or "reliance"
    metric: str


def concerns(case: Case) -> list[Concern]:
    """The gravest kind first, and within a kind the widest gap."""
    table = case["findings"].query("leads and second_attribute == ''")
    faults = sorted(table.itertuples(), key=lambda row: (DIRECTNESS.index(row.metric), -abs(row.gap)))
    leads = {(row.model, row.attribute, row.group) for row in faults}
    found = [Concern(row.model, row.attribute, row.group, "disparity", row.metric) for row in faults]
    if "enrolment" in case:
        losses = case["enrolment"].query("significant and gap < 0")
        # Losses by later attributes often echo the first.
        losses = losses[losses["attribute"] == min(losses["attribute"], key=list(case.study.groups).index, default="")]
        rows = sorted(losses.itertuples(), key=lambda row: row.gap * row.n)
        found += [Concern(row.model, row.attribute, row.group, "label", "sensitivity") for row in rows]
    checks = case["calibration_checks"].query("verdict in ('risk_too_low', 'risk_too_high')")
    overall = {(row.model, row.verdict) for row in checks.itertuples() if row.attribute == EVERYONE}
    found += [
        Concern(row.model, row.attribute, row.group, "miscalibrated", "observed_to_expected")
        for row in checks.itertuples()
        if (row.model, row.attribute, row.group) not in leads
        and (row.attribute == EVERYONE or (row.model, row.verdict) not in overall)
    ]
    if "reliance" in case:
        rows = sorted(case["reliance"].query("notable").itertuples(), key=lambda row: -abs(row.effect))
        found += [Concern(row.model, row.attribute, row.group, "reliance", "sensitivity") for row in rows]
    return found


def standing_subjects(study: Study) -> list[tuple[str, str]]:
    """The models and the attribute that are tried whatever the audit finds."""
    attribute = study.remedies.attribute or next(iter(study.groups))
    # Patient pages are about the primary model, so it is always among them.
    return [(model, attribute) for model in (study.remedies.model or study.primary_model, study.primary_model)]


def subjects(case: Case) -> dict[tuple[str, str], list[Concern]]:
    """Each model and attribute to try, with its concerns: the study's choice, then those with a finding."""
    standing = standing_subjects(case.study)
    attribute = standing[0][1]
    chosen: dict[tuple[str, str], list[Concern]] = {subject: [] for subject in standing}
    for concern in concerns(case):
        by = attribute if concern.attribute == EVERYONE else concern.attribute
        chosen.setdefault((concern.model, by), []).append(concern)
    return dict(list(chosen.items())[:MOST_TRIALS])
