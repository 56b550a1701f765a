"""What the site calls measures, attributes and groups."""

import re
from dataclasses import dataclass
from typing import Any

from generator.core import formats
from generator.core.formats import lower_first
from generator.core.metrics import METRICS, Patients, Rate
from generator.core.tables import EVERYONE, MISSING, NOT_SHOWN, PAIR
from generator.study.schema import Study
from generator.values import cell_text, match_key

TRACKED = {
    "score_percentile": "Average percentile of risk",
    "unscored": "Share with no score",
    "sensitivity_gap": "Gap in sensitivity",
    "false_positive_rate_gap": "Gap in false-positive rate",
}
ADJECTIVES = {
    **dict.fromkeys(("man", "men", "boy", "boys"), "male"),
    **dict.fromkeys(("woman", "women", "girl", "girls"), "female"),
}
_PAIRS = {"high": "low", "higher": "lower", "highest": "lowest", "above": "below", "more": "less", "top": "bottom"}
OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}


def rising(row: Any) -> bool:
    """Whether a row's gap is upward. A public table states it apart, as the gap may be hidden or rounded away."""
    return (getattr(row, "direction", 0) or row.gap) > 0


def _under_one_opening(phrases: list[str]) -> list[str]:
    """Joins phrases that differ only in a quoted value: "patients whose ward is “A” or “B”"."""
    values: dict[str, list[str]] = {}
    for phrase in phrases:
        quoted = re.fullmatch(r"([^“]* is )(“[^“]*”)", phrase)
        values.setdefault(quoted[1] if quoted else phrase, []).append(quoted[2] if quoted else "")
    return [opening + formats.listing(own, "or") for opening, own in values.items()]


@dataclass(frozen=True)
class Vocabulary:
    """A vocabulary names a study's attributes, groups, models and outcomes as they read in a sentence."""

    study: Study

    def attribute(self, name: str) -> str:
        return self.study.column_label(name)

    @property
    def rows(self) -> str:
        """The noun for a count of rows, which is "records" where a patient may have several."""
        return "records" if self.study.data.patient else "patients"

    def rows_of(self, patients: str) -> str:
        """What a count of some patients' rows counts: "Black patients", or "records of Black patients"."""
        return "records of " + patients if self.study.data.patient else patients

    def model(self, name: str) -> str:
        """What goes before the word "model". It keeps its capitals, as the label may be a product's name."""
        return re.sub(r"(?i)(?<=\S) model$", "", self.study.model_label(name))

    def model_name(self, name: str) -> str:
        return f"{self.model(name)} model"

    def on_scale(self, model: str, word: str) -> str:
        """A word of direction that suits a score that rises with risk, or its opposite where lower is worse."""
        return word if self.study.models[model].sign > 0 else OPPOSITES[word]

    def had_outcome(self, model: str) -> str:
        return self.study.outcomes[self.study.models[model].outcome].phrase

    def had_no_outcome(self, model: str) -> str:
        return self.study.outcomes[self.study.models[model].outcome].opposite

    def rate_among(self, rate: Rate, model: str, patients: str) -> str:
        """What follows "31 of 100" for a rate among some patients."""
        phrases = {
            Patients.WITH_OUTCOME: self.had_outcome(model),
            Patients.WITHOUT_OUTCOME: self.had_no_outcome(model),
            Patients.FLAGGED: "were flagged",
            Patients.UNFLAGGED: "were not flagged",
        }
        if rate.among == Patients.ALL:
            return f"{self.rows_of(patients)} {phrases[rate.hit]}"
        if rate.among.is_by_flag:
            return f"{rate.among} {self.rows_of(patients)} {phrases[rate.hit]}"
        return f"{self.rows_of(patients)} who {phrases[rate.among]} {phrases[rate.hit]}"

    def outcome(self, name: str) -> str:
        """Names an outcome within a sentence. One with no label is quoted, since its name need not be a noun."""
        label = self.study.outcomes[name].label
        return lower_first(label) if label else f"the outcome “{self.study.outcome_label(name)}”"

    def as_references(self, attributes: list[str], references: dict[str, str]) -> str:
        """Words the references after "if recorded as". One that is unclear alone gets its attribute's name."""
        values = [(lower_first(self.attribute(name)), references[name]) for name in attributes]
        is_word = re.compile(r"(?!yes|true|false|none|under|other)[^\W\d]{3}", re.IGNORECASE).match
        return formats.listing([value if is_word(value) else f"{label} {value}" for label, value in values])

    def group(self, group: str) -> str:
        return "All patients" if group == EVERYONE else group

    def group_with_attribute(self, attribute: str, group: str) -> str:
        """Labels a group in a list that mixes attributes. The group comes first, since a chart cuts a label's end."""
        return self.group(group) if attribute == EVERYONE else f"{group} ({lower_first(self.attribute(attribute))})"

    def category(self, column: str, value: object) -> str:
        """An input's value, under the name that the study gives it as a group."""
        labels = self.study.groups[column].labels if column in self.study.groups else {}
        return next((name for raw, name in labels.items() if match_key(raw) == match_key(value)), cell_text(value))

    def patients(self, attribute: str, group: str) -> str:
        """A group as it reads within a sentence: "Black patients", "patients aged 45–64"."""
        if attribute == EVERYONE:
            return "patients"
        if attribute not in self.study.groups:
            return self._at_site(group) if attribute == self.study.data.site else self._pair(attribute, group)
        settings, label = self.study.groups[attribute], lower_first(self.attribute(attribute))
        if group in settings.phrases:
            return settings.phrases[group]
        if group == NOT_SHOWN:
            return "patients in groups that are not shown"
        if group == MISSING:
            return f"patients with no recorded {label}"
        if settings.phrase:
            return settings.phrase.replace("{}", group)
        words = set(re.split(r"[^a-z]+", f"{attribute} {label}".lower()))
        is_name = len(group) > 2 and group[0].isalpha() and not re.match("(?i)other|unknown|declined|not ", group)
        if is_name and words & {"sex", "gender"}:
            return f"{ADJECTIVES.get(group.lower(), group.lower())} patients"
        if is_name and words & {"race", "ethnicity", "ethnic"}:
            return f"{group} patients"
        if "age" in words and re.search(r"\d", group):
            return f"patients {'' if group.startswith('Under') else 'aged '}{lower_first(group)}"
        return f"patients whose {label} is {lower_first(group) if settings.bins else f'“{group}”'}"

    def _pair(self, attributes: str, groups: str) -> str:
        if attributes.count(PAIR) + groups.count(PAIR) > 2:
            return f"patients in the group “{groups}”"
        return self._both(*map(self.patients, attributes.split(PAIR, 1), groups.split(PAIR, 1)))

    def _at_site(self, name: str) -> str:
        return "patients with no recorded site" if name == MISSING else f"patients at {self.site(name)}"

    @staticmethod
    def site(name: str) -> str:
        """Returns a site's label, with "Site" before a bare code."""
        return (
            "No recorded site" if name == MISSING else name if len(name) > 2 and name[0].isalpha() else f"Site {name}"
        )

    @staticmethod
    def tracked(figure: str) -> str:
        """The label of a figure that is followed through time, and is not an input's."""
        return METRICS[figure].label if figure in METRICS else TRACKED[figure]

    def several(self, rows: list[Any]) -> str:
        """The groups of these rows as one phrase: "Black and Asian patients"."""
        phrases = [self.patients_of(row) for row in rows]
        if len(phrases) > 4:
            return f"{len(phrases)} groups"
        phrases = _under_one_opening(phrases)
        noun = " " + phrases[0].split()[-1]
        alike = [phrase.removesuffix(noun) for phrase in phrases if phrase.endswith(noun)]
        others = [phrase for phrase in phrases if not phrase.endswith(noun)]
        return formats.listing([formats.listing(alike) + noun, *others] if alike else others)

    def patients_of(self, row: Any) -> str:
        """The group of a table's row. In `findings` it may be a pair."""
        if not hasattr(row, "first_attribute"):
            return self.patients(row.attribute, row.group)
        first = self.patients(row.first_attribute, row.first_group)
        return (
            self._both(first, self.patients(row.second_attribute, row.second_group)) if row.second_attribute else first
        )

    def reference_of(self, row: Any, references: dict[str, str]) -> str:
        first = self.patients(row.first_attribute, references[row.first_attribute])
        if not row.second_attribute:
            return first
        return self._both(first, self.patients(row.second_attribute, references[row.second_attribute]))

    @staticmethod
    def _both(first: str, second: str) -> str:
        """Joins two phrases: "Black patients" and "patients aged 45–64" become "Black patients aged 45–64"."""
        noun = next((word for word in first.split() if word.endswith("s") and word in second.split()), None)
        if noun is None:
            return f"{first} who are {second}"
        one, other = first.partition(noun), second.partition(noun)
        return f"{one[0]}{other[0]}{noun}{one[2]}{' and' if one[2] and other[2] else ''}{other[2]}"
