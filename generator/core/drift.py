"""What the drift audit and its page agree on."""

# The values of `measure` that describe an input, and not a model's scores or results.
INPUT_MEASURES = ("new", "missing", "mean", "share", "spread")
# How long the drift audit alone waits for outcomes, where the study does not say.
USUAL_OUTCOME_DAYS = 30
