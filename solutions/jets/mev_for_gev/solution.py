"""Wrong: takes the energies to be in GeV already."""

from steps import build, load, save, unique

save(build(unique(load()), mev_per_unit=1))
