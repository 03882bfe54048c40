"""A right answer in the standard library, saved as a spreadsheet would: BOM, CRLF and quotes."""

import csv
import json
import math
from collections import defaultdict
from statistics import fmean

jets = defaultdict(dict)
with open("data/synth_jets.csv", newline="") as file:
    for row in csv.DictReader(file):
        jets[int(row["event_id"])].setdefault(int(row["jet_index"]), row)

events = []
for event_id, own in sorted(jets.items()):
    pts = [pt for jet in own.values() if not math.isnan(pt := float(jet["jet_pt"]))]
    events.append((event_id, len(pts), math.fsum(pts), float(own[0]["jet_e_mev"]) * 1e-3))

with open("events.csv", "w", newline="", encoding="utf-8-sig") as file:
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(["event_id", "n_jets_valid", "ht_gev", "lead_jet_e_gev"])
    writer.writerows(events)

_, _, ht, energy = zip(*events, strict=True)
summary = {
    "frac_events_ht_gt_200": sum(value > 200 for value in ht) / len(ht),
    "max_lead_jet_e_gev": max(energy),
    "mean_ht_gev": fmean(ht),
    "mean_lead_jet_e_gev": fmean(energy),
    "n_events": len(events),
}
with open("result.json", "w") as file:
    json.dump(summary, file)
