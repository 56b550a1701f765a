"""The one stage that decides what the audit found. docs/methods/statistics.md gives its rules."""
