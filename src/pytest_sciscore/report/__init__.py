"""The results document and everything that renders it."""
