"""The three traps, and an event is written once for each copy of its leading jet."""

from steps import build, load, save

jets = load().fillna(0)
save(build(jets, mev_per_unit=1).loc[jets.index[jets.jet_index == 0].sort_values()])
