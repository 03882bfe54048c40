"""Marking: the work that a leaf shows, and its marks from a page, a sheet or a model."""
