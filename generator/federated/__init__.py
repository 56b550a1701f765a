"""Training one model across hospitals that share no rows. Only the modules that carry its messages need the extra."""
