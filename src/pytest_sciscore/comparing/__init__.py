"""Tolerances, joins and diagnosis, for every check."""
