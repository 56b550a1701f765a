"""Finding the column that says who got the care that a flag prompts."""

import pandas as pd

from generator.cohort.outcomes import is_yes_or_no
from generator.proposal.associations import somers_d
from generator.proposal.profile import TableProfile
from generator.values import YES, is_among

# The whole name must fit, since `treated_hypertension` and `prior_outreach` are inputs.
_DEED = "treated|called|contacted|phoned|outreach|intervention|intervened|care manage(ment|d)|(nurse|outreach) call"
CARE = rf"^((was|got|had|received|patient) )?({_DEED})( (given|done|made|received|flag|yn))?$"
# These could be the arm of a trial, so they are plain only if they follow a score, by this much Somers’ D.
ARM, LEAST_LINK = "treated|intervention", 0.2
CARE_DOUBT = "it is read as care that follows the flag, so models are judged on the others; if it is not, remove it"


def care_column(profile: TableProfile, table: pd.DataFrame, scores: list[str]) -> str | None:
    for name in table:
        if not (profile.says(CARE, name) and is_yes_or_no(table[name])):
            continue
        treated = is_among(table[name], YES).to_numpy(float)
        if 0 < treated.mean() < 1:
            follows_score = any(abs(somers_d(table[score], treated)) >= LEAST_LINK for score in scores)
            if follows_score or not profile.says(ARM, name):
                return name
    return None
