"""Wrong: drops jets without a pt at the start, and loses their energies and events."""

from steps import build, load, save, unique

save(build(unique(load()).dropna()))
