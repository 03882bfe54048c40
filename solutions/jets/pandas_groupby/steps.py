import json

import pandas as pd


def load():
    return pd.read_csv("data/synth_jets.csv", index_col="event_id")


def unique(jets):
    return jets.reset_index().drop_duplicates().set_index("event_id")


def build(jets, mev_per_unit=1000):
    pt = jets.groupby(level=0).jet_pt
    events = pd.DataFrame({"ht_gev": pt.sum(), "n_jets_valid": pt.count()})
    leading = jets[jets.jet_index == 0].groupby(level=0).jet_e_mev.max()
    events.insert(1, "lead_jet_e_gev", leading / mev_per_unit)
    return events


def summarise(events):
    return {
        "n_events": len(events),
        "mean_ht_gev": float(events.ht_gev.mean()),
        "mean_lead_jet_e_gev": float(events.lead_jet_e_gev.mean()),
        "max_lead_jet_e_gev": float(events.lead_jet_e_gev.max()),
        "frac_events_ht_gt_200": float((events.ht_gev > 200).mean()),
    }


def save(events, summary=None):
    events.reset_index().to_csv("events.csv", index=False)
    with open("result.json", "w") as file:
        json.dump(summary or summarise(events), file, indent=2)
