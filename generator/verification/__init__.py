"""`check`, `verify` and `diff`: the flows that judge an audit, and write nothing."""
