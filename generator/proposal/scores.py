"""Which columns hold models' scores, and on what scale."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from generator.io import names
from generator.proposal.associations import DERIVED_D, adjusted_r2, risk_scale, share_explained, somers_d
from generator.proposal.outcomes import MOST_CANDIDATES, MOST_GRADES, Candidate, OutcomeChoice, is_named_in
from generator.proposal.profile import MIXED, TableProfile
from generator.study.checks import CHOOSE

FEWEST_SCORE_VALUES = 10
SCALES = ["probability", "percent", "rank"]
GUESSED = "it is called a score and goes with the outcome, but it may be a measurement"
UNNAMED = "its name does not say that it is a score, but it sums up what the other columns say of the outcome"
BACKWARD_RISK = 'a risk that falls as outcomes rise; to audit it, set `scale = "rank"` and `direction = "lower"`'
# A model's score says about as much of the outcome as all the columns together, and a measurement says less. These are
# the shares of that which an unnamed column must reach: if it reads as a risk, and if it does not.
AS_A_RISK, AS_A_SUMMARY = 0.6, 0.9
# The other columns say something for a score to sum up if their adjusted R², times the rows, reaches this.
MIN_SIGNAL = 10


@dataclass(frozen=True)
class Score:
    """A column that may hold a model's scores, with any doubt about that for the user to settle."""

    column: str
    scale: Any  # its name, or an open choice
    has_tiers: bool  # whether it has so few values that the build should choose where to cut
    doubt: str = ""
    direction: str = "higher"
    direction_doubt: str = ""

    def with_doubt(self, reason: str) -> "Score":
        return replace(self, doubt="; ".join(filter(None, (reason, self.doubt))))


@dataclass(frozen=True)
class ScoreChoice:
    """The scores to audit. With none `chosen` the user picks among the `possible`; with neither, a model is trained."""

    chosen: list[Score]
    possible: list[Score]
    left_out: dict[str, str]


def named_scores(profile: TableProfile, table: pd.DataFrame) -> list[str]:
    """The columns that are called scores, risks first, then points, then flags."""
    called = [name for name in table.select_dtypes("number") if _is_called_score(profile, table[name])]
    kinds = {
        name: (table[name].nunique() == 2, _scaled_score(profile, table[name], None).scale == "rank") for name in called
    }
    return sorted(called, key=lambda name: (*kinds[name], profile.says(names.POINTS_SCORE, name)))


def presumed_scores(profile: TableProfile, table: pd.DataFrame, candidates: list[Candidate]) -> list[str]:
    """A column that its name or scale backs as the score of a likely outcome, and that so helps to find the outcome."""
    for candidate in candidates[:MOST_CANDIDATES]:
        for name in _scores_by_contents(profile, table, candidate)[0]:
            if profile.says(names.MAYBE_PREDICTION, name) or risk_scale(table[name], candidate.labels):
                return [name]
    return []


def choose_scores(profile: TableProfile, table: pd.DataFrame, outcomes: OutcomeChoice) -> ScoreChoice:
    """Chooses among the columns of `table`, which holds the named scores and the would-be inputs."""
    called, outcome = named_scores(profile, table), outcomes.chosen
    maybe = [name for name in _possible_scores(profile, table) if profile.says(names.MAYBE_PREDICTION, name)]
    links = {name: somers_d(table[name], outcome.labels) for name in maybe if outcome and name not in called}
    linked = sorted((name for name in links if links[name] > 0), key=lambda name: -links[name])
    guessed = [read_score(profile, table[name], outcome).with_doubt(GUESSED) for name in linked]
    read = [_scores_by_contents(profile, table, candidate) for candidate in ([outcome] if outcome else outcomes.others)]
    sure, possible = [name for each, _ in read for name in each], read[0][1] if read else []
    unnamed = [read_score(profile, table[name], outcome) for name in sure if name not in called + linked]
    unnamed = [score.with_doubt(UNNAMED) for score in unnamed]
    if called and outcome:
        judged = _checked_scores(profile, table[called], outcome, outcomes.named)
        return replace(judged, chosen=unnamed + judged.chosen + guessed) if judged.chosen else judged
    if called:
        return ScoreChoice([read_score(profile, table[name], None) for name in called], [], {})
    if unread := _unparsed_scores(profile):
        return ScoreChoice([], unread, {})
    # Many columns that end in `score` are a questionnaire's answers.
    if outcome and not outcome.is_open and (sure or 0 < len(linked) == len(maybe) < 3):
        return ScoreChoice(unnamed + (guessed if len(maybe) < 3 else [s for s in guessed if s.column in sure]), [], {})
    undecided = dict.fromkeys(sure + possible + maybe)
    return ScoreChoice([], [read_score(profile, table[name], outcome) for name in undecided], {})


def is_derived_from(score: pd.Series, column: pd.Series) -> bool:
    """Whether a column is an alert or a band that was cut from a score."""
    means = score.groupby(column, observed=True).mean().dropna()
    above = column.map(means > means.min()).to_numpy(float)
    return len(means) <= MOST_GRADES and somers_d(score, above) >= DERIVED_D


def _scores_by_contents(
    profile: TableProfile, table: pd.DataFrame, candidate: Candidate
) -> tuple[list[str], list[str]]:
    """The columns that plainly hold scores for the candidate, the best first; or else those that may."""
    labels, table = candidate.labels, table.drop(columns=candidate.column, errors="ignore")
    varied = [name for name in _possible_scores(profile, table) if table[name].nunique() >= FEWEST_SCORE_VALUES]
    links = {name: link for name in varied if 0 < abs(link := somers_d(table[name], labels)) < DERIVED_D}
    if not links:
        return [], []
    best = max(links, key=lambda name: (abs(links[name]), links[name]))
    share, scale = share_explained(table, best, labels), risk_scale(table[best], labels)
    is_risk = scale == "probability" or (scale and _has_percent_signs(profile, best))
    # A measurement can outweigh other columns that say nothing. Only a score takes in what several of them say.
    sums_up = adjusted_r2(table.drop(columns=best), labels, without_closest=True) * len(table) >= MIN_SIGNAL
    is_summary = share >= AS_A_SUMMARY and (sums_up or profile.says(names.MAYBE_PREDICTION, best))
    if links[best] > 0 and (is_summary or (is_risk and share >= AS_A_RISK)):
        twins = [name for name in links if _is_share(table[name]) and table[name].corr(table[best]) > 0.7]
        return list(dict.fromkeys([best, *twins])), []
    numbers = table.select_dtypes("number")
    scaled = [name for name in numbers if _is_share(numbers[name])]
    possible = [best] if share >= (AS_A_RISK if best in scaled else AS_A_SUMMARY) else []
    # Where many columns lie from 0 to 1 they have been rescaled. Where few do, one that orders well may be a risk.
    is_rescaled = len(scaled) > numbers.shape[1] / 3
    return [], possible + [name for name in scaled if abs(links.get(name, 0)) >= 0.4 and not is_rescaled]


def _possible_scores(profile: TableProfile, table: pd.DataFrame) -> list[str]:
    numbers = table.select_dtypes("number")
    return [name for name in numbers if numbers[name].nunique() > 2 and not _is_measurement(profile, name)]


def _unparsed_scores(profile: TableProfile) -> list[Score]:
    """The columns that are called scores but have words among their numbers, as in `<1%` or `not scored`."""
    patterns = (names.PREDICTION, names.POINTS_SCORE, names.MAYBE_PREDICTION)
    mixed = [name for name, reason in profile.unusable.items() if reason == MIXED]
    mixed = [name for name in mixed if not _is_measurement(profile, name)]
    called = [name for name in mixed if any(profile.says(pattern, name) for pattern in patterns)]
    return [Score(name, {CHOOSE: SCALES}, has_tiers=False, doubt=f"it holds {MIXED}") for name in called]


def _checked_scores(profile: TableProfile, called: pd.DataFrame, outcome: Candidate, rivals: list[str]) -> ScoreChoice:
    """Sets aside risks that run backwards and scores named after another outcome, and doubts those that say little."""
    scores, left_out = {name: read_score(profile, called[name], outcome) for name in called}, {}
    for name, score in scores.items():
        link, pair = somers_d(called[name], outcome.labels), (name, outcome.column)
        both_events = all(profile.says(names.EVENT, each) for each in pair)
        if link < 0 and not outcome.is_open and score.scale != "rank":
            left_out[name] = BACKWARD_RISK
        elif any(is_named_in(rival, name) for rival in rivals) and not is_named_in(outcome.column, name):
            left_out[name] = "a score for another outcome"
        elif both_events and sum(profile.says(names.DEATH, each) for each in pair) == 1:
            scores[name] = score.with_doubt("its name speaks of another event than the outcome")
        elif not (link or outcome.is_open):
            scores[name] = score.with_doubt("it shows no clear link to the outcome")
    aside = [replace(scores.pop(name), doubt=f"it is {reason}") for name, reason in left_out.items()]
    return ScoreChoice(list(scores.values()), [] if scores else aside, left_out)


def _is_called_score(profile: TableProfile, column: pd.Series) -> bool:
    name = str(column.name)
    if column.nunique() > 2 and profile.says(names.POINTS_SCORE, name):
        return True
    may_be = _is_share(column) and (profile.says(names.MAYBE_PREDICTION, name) or profile.says(names.P_OF, name))
    return (may_be or profile.says(names.PREDICTION, name)) and not profile.says(names.NOT_A_SCORE, name)


def _is_share(column: pd.Series) -> bool:
    return column.nunique() > 2 and bool(column.dropna().between(0, 1).all())


def _is_measurement(profile: TableProfile, name: str) -> bool:
    patterns = (names.MEASUREMENT, names.NOT_A_SCORE, names.PAST, names.AMOUNT, names.FOLLOW_UP, *names.ATTRIBUTES)
    return any(profile.says(pattern, name) for pattern in patterns)


def read_score(profile: TableProfile, column: pd.Series, outcome: Candidate | None) -> Score:
    """The column as a score. A rank's direction is the one that the outcomes show, or else that of its name."""
    score = _scaled_score(profile, column, outcome)
    if score.scale != "rank":
        return score
    link = 0 if outcome is None or outcome.is_open else somers_d(column, outcome.labels)
    is_called_lower = profile.says(names.LOWER_IS_WORSE, score.column)
    direction = "lower" if link < 0 or (is_called_lower and not link) else "higher"
    reason = f"since {direction} scores had the outcome more often" if link else "though the outcomes do not show it"
    if is_called_lower != (direction == "lower"):
        reason += "; if that is not how this score runs, the outcome is coded the wrong way round"
    return replace(score, direction=direction, direction_doubt=f"{direction} was taken to be worse, {reason}")


def _scaled_score(profile: TableProfile, column: pd.Series, outcome: Candidate | None) -> Score:
    """The column as a score, on the scale that its name, its range and the outcome's rate suggest."""
    name, low, high, distinct = str(column.name), column.min(), column.max(), column.nunique()
    score = Score(name, "rank", has_tiers=distinct <= MOST_GRADES)
    labels = None if outcome is None or outcome.is_open else outcome.labels
    if distinct == 2:
        return replace(score, doubt="it has two values, so it was taken for a model's flag")
    if profile.says(names.RANK, name):
        return score
    if low < 0 and column[column < 0].nunique() == 1 and low % 1 == 0 and (high <= 1 or low < -high / 10):
        doubt = "its one value below 0 may mean “no score”, and then belongs in `data.missing`"
        return replace(score, scale={CHOOSE: SCALES}, doubt=doubt)
    is_percent = profile.says(names.PERCENT, name) or _has_percent_signs(profile, name)
    fits = labels is not None and risk_scale(column, labels) is not None
    if low >= 0 and high <= 1:
        if is_percent and not fits:
            return replace(score, scale={CHOOSE: ["probability", "percent"]})
        is_plain = fits or (labels is None and profile.says(names.PREDICTED, name))
        doubt = "it was read as a probability because it lies from 0 to 1; if it only orders patients, it is a `rank`"
        return replace(score, scale="probability", doubt="" if is_plain else doubt)
    if low < 0 or high > 100:
        return score
    if is_percent:
        return replace(score, scale="percent")
    if fits and distinct >= FEWEST_SCORE_VALUES and not profile.says(names.POINTS_SCORE, name):
        return replace(score, scale="percent", doubt="its values read as percentages; points would be a `rank`")
    if profile.says(names.POINTS_SCORE, name) or (high <= 30 and not (column % 1).any()):
        return replace(score, doubt="it was taken for points, and may be only an input of the model that you mean")
    return replace(score, doubt="it was read as a `rank`; if it is a risk out of 100, its scale is `percent`")


def _has_percent_signs(profile: TableProfile, name: str) -> bool:
    return any(str(cell).endswith("%") for cell in profile.raw.cells[name].head(100))
