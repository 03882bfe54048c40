"""Wrong: takes the eta sentinel for a bad jet."""

from steps import build, load, save, unique

jets = unique(load())
save(build(jets[jets.jet_eta.abs() < 10]))
