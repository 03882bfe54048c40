"""The subcommands of `sciscore`. Each has a docstring, add_arguments() and run()."""
