"""A right answer, with pandas."""

from steps import build, load, save, unique

save(build(unique(load())))
