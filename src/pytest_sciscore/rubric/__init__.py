"""Trees, verdicts, scores and tolerances: pure, with no I/O and no pytest."""
