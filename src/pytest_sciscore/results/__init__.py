"""The stored document of a grading: its model, and how it is built, gated and merged."""
