"""Wrong: counts every jet as valid, with or without a pt."""

from steps import build, load, save, unique

jets = unique(load())
save(build(jets).assign(n_jets_valid=jets.groupby(level=0).size()))
