"""Grading under pytest: the nodes, the scheduler and the gathering of results."""
