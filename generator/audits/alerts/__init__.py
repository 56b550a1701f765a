"""What do scores over time ask of a ward, and how early do they warn? docs/methods/time.md gives the methods."""
