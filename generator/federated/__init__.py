"""Training one model across hospitals that share no rows. Only `flower.py` and `keys.py` need the optional extra."""
