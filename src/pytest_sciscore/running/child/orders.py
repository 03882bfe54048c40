"""What the grader can tell a launcher."""

START = b"+"
"""Comes with three descriptors: the line that carries the request, stdout and stderr."""
STOP = b"-"
