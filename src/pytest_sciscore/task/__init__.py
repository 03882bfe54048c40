"""Task files, the check API, and binding one to the other."""
