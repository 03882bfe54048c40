"""The confinement of a run: what it may read, call and reach."""
