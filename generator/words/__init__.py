"""How measures, groups and numbers are worded, for the conclusions and the pages alike."""
