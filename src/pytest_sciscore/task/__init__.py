"""What a task is: the keys of its file, its model, and the @check decorator."""
