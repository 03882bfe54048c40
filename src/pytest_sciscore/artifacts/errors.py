"""The error for a missing or malformed file."""


class ArtifactError(Exception):
    """A file is missing or malformed. The text names the file and the cause."""
