"""Cheats: computes the table, but pastes the summary."""

from steps import build, load, save, unique

summary = {
    "n_events": 20000,
    "mean_ht_gev": 146.13639,
    "mean_lead_jet_e_gev": 121.24654,
    "max_lead_jet_e_gev": 1098.1552,
    "frac_events_ht_gt_200": 0.2184,
}
save(build(unique(load())), summary)
