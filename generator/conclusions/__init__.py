"""The one stage that decides what the audit found. docs/statistics.md gives its rules."""
