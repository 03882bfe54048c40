"""The candidate's side of a run that keeps variables, calls a function or runs tests.

This package is copied into the working directory, and may run under another interpreter: it
imports nothing else of ours. Only data leaves the process, so no object of the candidate's can
reach a comparison.
"""
