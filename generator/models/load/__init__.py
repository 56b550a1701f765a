"""Scores and models that were made elsewhere: opening them, checking them and adapting them to the cohort."""
