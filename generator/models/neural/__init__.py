"""The two neural networks, which need PyTorch.

Each keeps the epoch that does best on the people who are set aside, at most 10,000, and is recalibrated on them. The
head for drivers learns only from training patients who had the outcome and have a label.

An LSTM is explained against an average patient, from four orders of switching its parts on. For 40 PhysioNet stays,
that lay 0.005 in log-odds from an estimate with 80 orders on average, and 0.13 at most. Its attention starts out
favouring recent steps, and on PhysioNet time alone accounts for over 99% of how its logarithm varies within a stay.
"""
