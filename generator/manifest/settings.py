"""The settings that a public edition records. Any other could quote the data, so the list is closed."""

from fnmatch import fnmatchcase

PUBLIC = (
    *("title", "seed", "groups", "outcomes", "models", "data.source", "split.holdout", "materiality.*"),
    *(f"models.*.{name}" for name in ("outcome", "label", "train", "scale", "features", "flag.top", "flag.threshold")),
    *(f"models.*.params.{name}" for name in ("n_estimators", "max_depth", "learning_rate", "C")),
    *("outcomes.*.top", "drift.period", "drift.outcome_days", "trust.uncertainty", "trust.refits", "site.pages"),
    *("policy.models", "policy.min_*", "policy.max_*", "policy.no_*", "policy.card_sections"),
    *("policy.observed_to_expected", "policy.calibration_slope", "columns.*.label", "groups.*.phrase"),
)


def public_settings(settings: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if any(fnmatchcase(key, pattern) for pattern in PUBLIC)}
