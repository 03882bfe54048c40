# The plugin keeps pytest out of the candidates. This does the same where it is not installed.
collect_ignore = ["solutions"]
