"""Wrong: one summary for each optimizer, with the two geometries pooled."""

from metrics import summary


def summarize(runs):
    names = sorted({run["optimizer"] for run in runs})
    return {name: summary([run for run in runs if run["optimizer"] == name]) for name in names}
