"""Each source turns one kind of clinical records into an ordinary table. `catalogue.py` declares them."""
