"""The task's rubric is the published one, in other words."""

import json

import pytest
from q03.task import TASK
from support import ROOT

PUBLISHED = ROOT.parent / "shared/data/rubrics/arc-Q03.json"


def shape(node):
    return node["id"], node["weight"], node["task_category"], list(map(shape, node["sub_tasks"]))


@pytest.mark.skipif(not PUBLISHED.is_file(), reason="the published rubrics are not here")
def test_ids_weights_and_categories_are_the_published_ones():
    ours, theirs = (json.loads(path.read_bytes()) for path in (TASK / "rubric.json", PUBLISHED))
    assert shape(ours) == shape(theirs)
