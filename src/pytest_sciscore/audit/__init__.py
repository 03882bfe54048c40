"""Tests of the rubric itself: grade right answers, wrong ones and mutants, and see who is right."""
