"""To be replaced by `Verdict`."""

DISPARITY, NO_MATERIAL_GAP, INCONCLUSIVE = "disparity", "no_material_gap", "inconclusive"
