"""One summary for each optimizer at each geometry."""

from collections import defaultdict

from metrics import summary


def summarize(runs):
    groups = defaultdict(list)
    for run in runs:
        groups[f"{run['optimizer']}/{run['geometry']}"].append(run)
    return {key: summary(group) for key, group in groups.items()}
