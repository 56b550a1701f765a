"""What do scores over time ask of a ward, and how early do they warn? docs/early-warning.md gives the methods."""
