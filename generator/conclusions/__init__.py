"""The one stage that decides what the audit found. docs/methods/statistics.md gives its rules.

A new `Kind` of conclusion needs its rule in other_audits.py, with its table among the needs in tables.py, and its title
in titles.py. Its figures come from pages/conclusions.py and `in_brief` in templates/sentences/conclusions.html, and its
next step from pages/next_steps.py and templates/sentences/steps.html. If it says nothing of the scores, it is among the
`ASIDES` in pages/answers.py.
"""
