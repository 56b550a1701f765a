"""Choices that `init` could not make. It writes each as `{ choose = [...] }`, with the candidates."""

from collections.abc import Iterator, Mapping
from typing import Any

from generator.study.column_uses import settings_at
from generator.study.problems import quote_some

CHOOSE = "choose"
# The settings that may be left open: the question that each answers, and what else could settle it.
QUESTIONS = {
    "data.patient": ("Which column names the patient?", "If its repeats are different people, call it `not_patient`."),
    "outcomes.*.column": ("Which column is the outcome?", "Take it out of any list of inputs, too."),
    "outcomes.*.positive": ("Which values count as the outcome?", "If 1 or yes is, remove the setting."),
    "models.*.scores": ("Which column holds the model's scores?", "The comment above it says what else to do."),
    "models.*.scale": ("What scale are the scores on?", ""),
}


def open_choices(settings: Mapping[str, Any]) -> Iterator[str]:
    for pattern, (question, otherwise) in QUESTIONS.items():
        for key, value in settings_at(settings, pattern):
            if isinstance(value, Mapping) and isinstance(candidates := value.get(CHOOSE), list):
                listed = f" The candidates are {quote_some(candidates, 12)}." if candidates else ""
                advice = f"Write your choice in place of `{{ {CHOOSE} = … }}`. {otherwise}".strip()
                yield f"{key}: this is still open. {question}{listed} {advice}"
