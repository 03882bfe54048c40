"""Grading under pytest: the engine, the nodes, the scheduler and the gathering of results."""
