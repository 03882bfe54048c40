"""The steps of the analysis. The known mistakes leave one out, or add a wrong one."""

import json
from pathlib import Path

import pandas as pd


def read_rows():
    return pd.read_csv("data/synth_jets.csv")


def distinct(rows):
    return rows[~rows.duplicated(["event_id", "jet_index"])]


def per_event(jets):
    """`sum` and `count` skip NaN, so an event with no valid jet keeps its row, with zeros."""
    jets = jets.assign(lead_e=jets["jet_e_mev"].where(jets["jet_index"] == 0) / 1000)
    return jets.groupby("event_id").agg(
        ht_gev=("jet_pt", "sum"),
        lead_jet_e_gev=("lead_e", "first"),
        n_jets_valid=("jet_pt", "count"),
    )


def write(events):
    events.to_csv("events.csv")
    means, largest = events.mean(), events.max()
    summary = {
        "n_events": len(events),
        "mean_ht_gev": means["ht_gev"],
        "mean_lead_jet_e_gev": means["lead_jet_e_gev"],
        "max_lead_jet_e_gev": largest["lead_jet_e_gev"],
        "frac_events_ht_gt_200": events["ht_gev"].gt(200).mean(),
    }
    Path("result.json").write_text(json.dumps(summary, indent=2))
