"""Write data/synth_jets.csv for a seed: `python generate.py SEED`.

Only `random.random` is drawn from, because Python keeps its sequence the same in every version.
"""

import math
import random
import sys
from pathlib import Path

EVENTS = 20_000
HEADER = "event_id,jet_index,jet_pt,jet_eta,jet_phi,jet_e_mev,btag_score"
# The chance, for each jet, of each defect.
FAILED, NO_ETA, REPEATED = 0.02, 0.015, 0.0105


def momenta(draw):
    """An event's jets, hardest first: 1 to 7 of them, falling exponentially from 20 GeV."""
    count = 1 + sum(draw() < 0.33 for _ in range(6))
    return sorted((round(20 - 30 * math.log(1 - draw()), 3) for _ in range(count)), reverse=True)


def event_rows(event_id, draw):
    pts = momenta(draw)
    measured = [draw() >= FAILED for _ in pts]
    # At exactly 200 GeV, the order of a sum would decide which side of the cut an event is on.
    if abs(sum(pt for pt, ok in zip(pts, measured, strict=True) if ok) - 200) < 0.002:
        pts = [pt + 0.01 for pt in pts]
    for index, (pt, ok) in enumerate(zip(pts, measured, strict=True)):
        eta, phi = 2.5 * (draw() + draw() - 1), math.pi * (2 * draw() - 1)
        mass = pt * (0.05 + 0.1 * draw())
        energy_mev = 1000 * math.hypot(pt * math.cosh(eta), mass)
        shown_pt = f"{pt:.3f}" if ok else "NaN"
        shown_eta = "-999.0" if draw() < NO_ETA else f"{eta:.4f}"
        btag = draw() ** 3
        yield f"{event_id},{index},{shown_pt},{shown_eta},{phi:.4f},{energy_mev:.1f},{btag:.4f}"


def table(seed):
    draw = random.Random(seed).random
    rows, late, event_id = [HEADER], [], 100_000
    for _ in range(EVENTS):
        event_id += 1 + int(5 * draw())
        for row in event_rows(event_id, draw):
            rows.append(row)
            if draw() < REPEATED:
                # Half of the copies lie far from their original.
                (rows if draw() < 0.5 else late).append(row)
    return "\n".join(rows + late) + "\n"


if __name__ == "__main__":
    Path("data").mkdir(exist_ok=True)
    Path("data/synth_jets.csv").write_bytes(table(int(sys.argv[1])).encode())
