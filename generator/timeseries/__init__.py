"""Irregular readings: their values and times, the window before a prediction, and its summaries."""
