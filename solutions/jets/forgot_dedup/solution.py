"""Wrong: leaves the repeated rows in."""

from steps import build, load, save

save(build(load()))
