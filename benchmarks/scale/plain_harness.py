"""The peer: the jets rubric as a plain parametrized pytest file.

It does the plugin's work without isolation, budgets or diagnosis: each candidate runs in a clean
copy, on the task's data and on unseen data, and pandas compares. The data and the reference's
outputs are made beforehand, outside its time.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HERE = Path(__file__).parent
CANDIDATES = sorted(path.name for path in (HERE / "cohort").iterdir())
COLUMNS = {"ht_gev": (1e-3, 0), "lead_jet_e_gev": (0, 1e-6), "n_jets_valid": (0, 0)}
VALUES = {
    "mean_ht_gev": (0, 1e-5),
    "mean_lead_jet_e_gev": (0, 1e-5),
    "max_lead_jet_e_gev": (0, 1e-6),
    "frac_events_ht_gt_200": (1e-6, 0),
}


class Outputs:
    def __init__(self, folder, status=0):
        self.folder, self.status = folder, status
        self.events = pd.read_csv(folder / "events.csv")
        self.result = json.loads((folder / "result.json").read_text())


def run(name, data, folder):
    shutil.copytree(HERE / "cohort" / name, folder)
    shutil.copytree(HERE / data / "data", folder / "data")
    done = subprocess.run([sys.executable, "solution.py"], cwd=folder, timeout=60)
    return Outputs(folder, done.returncode)


@pytest.fixture(scope="session")
def truth():
    return Outputs(HERE / "seen")


@pytest.fixture(
    scope="session",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in CANDIDATES],
)
def runs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    yield [run(request.param, data, folder / data) for data in ("seen", "unseen")]
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["events.csv", "result.json", "solution.py"])
def test_exists(runs, name):
    assert (runs[0].folder / name).is_file()


def test_columns(runs):
    assert {"event_id", *COLUMNS} <= set(runs[0].events)


def test_rows(runs, truth):
    assert len(runs[0].events) == len(truth.events)


@pytest.mark.parametrize("column", COLUMNS)
def test_column(runs, truth, column):
    both = truth.events.merge(runs[0].events, on="event_id", how="outer")
    atol, rtol = COLUMNS[column]
    assert np.allclose(both[f"{column}_y"], both[f"{column}_x"], rtol, atol)


@pytest.mark.parametrize("key", VALUES)
def test_value(runs, truth, key):
    atol, rtol = VALUES[key]
    assert np.isclose(runs[0].result[key], truth.result[key], rtol, atol)


def test_reruns(runs):
    assert runs[0].status == 0


def test_not_hardcoded(runs):
    seen, unseen = runs
    assert not seen.events.equals(unseen.events)
    assert seen.result != unseen.result
