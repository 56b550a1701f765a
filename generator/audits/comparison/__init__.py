"""Comparisons of models with each other, and of sites with each other."""
