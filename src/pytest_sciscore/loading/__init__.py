"""Find tasks, their checks and their candidates, and refuse what is not valid."""
