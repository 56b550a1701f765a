"""`clinaudit init`: a first study for a table, proposed from its columns’ names and contents. Start at roles.py.

It judges a column by its name or label, its values, its place, and how it bears on the others. It leaves out
identifiers, dates, free text, other likely outcomes, times of follow-up, alerts made from the score and whatever gives
the outcome away. The rest become a model's inputs or, beside scores, the columns to search for hidden groups. A score
that has no telling name and does not predict the outcome is not found. Nothing is overwritten, and no value that 10
people or fewer carry is copied, except codes for missing.

On 13 public clinical tables that it was not tuned to, judged against model-labelled roles, 5 needed no edit, 7 stopped
for a choice or a setting, and 1 had a wrong guess that was marked to confirm. None of them held a model's scores.
"""
