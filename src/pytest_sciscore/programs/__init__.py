"""What a check sees: a candidate or the reference, and the runs made of it."""
