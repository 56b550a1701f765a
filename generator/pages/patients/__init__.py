"""The list of patients, and a page for each of them."""
