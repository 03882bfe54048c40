"""Marking by hand: the store of reviews, the work that a leaf shows, the page and the sheet."""
