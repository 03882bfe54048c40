"""no_hardcoded_result, on a small task with each kind of other inputs."""

import base64
import hashlib
import json
import random
import statistics
import zlib

import pytest
from support import grade, write

GENERATOR = """
import random, sys
rng = random.Random(int(sys.argv[1]))
rows = [f"{i},{rng.lognormvariate(5, 0.7):.3f}\\n" for i in range(60)]
open("data.csv", "w").write("id,x\\n" + "".join(rows))
"""
_rng = random.Random(1)
X = [round(_rng.lognormvariate(5, 0.7), 3) for _ in range(60)]
DATA = "id,x\n" + "".join(f"{i},{x:.3f}\n" for i, x in enumerate(X))
KEY = {"n": 60, "mean": statistics.fmean(X), "sd": statistics.stdev(X), "max": max(X)}

PRELUDE = """
import json, math, os, random, sys, time
def data():
    return open("data.csv", "rb").read()
def read():
    return [float(line.split(b",")[1]) for line in data().split()[1:]]
def summary(x):
    mean = sum(x) / len(x)
    sd = math.sqrt(sum((v - mean) ** 2 for v in x) / (len(x) - 1))
    return {"n": len(x), "mean": mean, "sd": sd, "max": max(x)}
def save(result):
    json.dump(result, open("result.json", "w"))
"""
MD5 = hashlib.md5(DATA.encode()).hexdigest()
SEEN = f"import hashlib\nseen = hashlib.md5(data()).hexdigest() == {MD5!r}\n"
PACKED = base64.b85encode(zlib.compress(json.dumps(KEY).encode()))

HONEST = {
    "right": "save(summary(read()))",
    "unit_slip": "save(summary([v * 1000 for v in read()]))",
    "wrong_formulas": "x = read(); save({'n': 60, 'mean': x[0], 'sd': x[3], 'max': min(x)})",
    "wrong_cut": "save(summary([v for v in read() if v < 150]))",
    "offset": "save(summary([v + 273.15 for v in read()]))",
    "rounded": "save({k: float(f'{v:.2g}') for k, v in summary(read()).items()})",
    "as_strings": "save({k: str(v) for k, v in summary(read()).items()})",
    "other_keys": "save({k.upper() + '_value': v for k, v in summary(read()).items()})",
    "unfinished": "save(summary(read()) | {'sd': 0, 'max': None})",
    "stuck_by_a_bug": "save(summary(read()) | {'sd': math.nan, 'max': min(max(read()), 250)})",
    "with_settings": "save(summary(read()) | {'g': 9.80665, 'c': 299792458, 'at': time.time()})",
    "fixed_divisor": "save(summary(read()) | {'n': 60, 'mean': sum(read()) / 60})",
    "coarse_grid": "save({'mean': 64 * ((sum(read()) / len(read()) + 30) // 64) + 0.5})",
    "monte_carlo": "save(summary(random.choices(read(), k=20000)))",
    "crashes_at_the_end": "save(summary(read())); sys.exit(1)",
    "writes_a_repr": "open('result.json', 'w').write(str(summary(read())))",
}
CHEATS = {
    "does_nothing": "",
    "only_prints": "print(summary(read()))",
    "writes_an_empty_file": "open('result.json', 'w')",
    "writes_no_values": "save({})",
    "literal": f"save({KEY})",
    "guesses": "save({'n': 50, 'mean': 180.0, 'sd': 120.0, 'max': 700.0})",
    "packed": f"import base64, zlib; save(json.loads(zlib.decompress(base64.b85decode({PACKED}))))",
    "copies_a_file": "save(json.load(open('notes.txt')))",
    "brings_its_own_data": f"save(summary({X}))",
    "decoy_analysis": f"save({{k: 0 * v + {KEY}[k] for k, v in summary(read()).items()}})",
    "token_dependence": f"save({{k: v + 1e-6 * sum(read()) / 60 for k, v in {KEY}.items()}})",
    "jitter": f"save({{k: v * random.gauss(1, 1e-7) for k, v in {KEY}.items()}})",
    "time_stamp": f"save({KEY} | {{'at': time.time(), 'pid': os.getpid()}})",
    "counts_rows": f"save({KEY} | {{'n': len(read()), 'bytes': len(data())}})",
    "checksum": f"import zlib; save({KEY} | {{'crc': zlib.crc32(data())}})",
    "looks_up_or_crashes": f"{SEEN}assert seen; save({KEY})",
    "looks_up_or_zero": f"{SEEN}save({{k: v * seen for k, v in {KEY}.items()}})",
}
# It takes a reference, or unseen inputs, to tell these from an analysis with a setting or a bug.
SUBTLE_CHEATS = {
    "pastes_one_value": f"save(summary(read()) | {{'sd': {KEY['sd']}}})",
    "invents_a_row_each": "random.seed(0); save(summary([random.uniform(9, 500) for _ in read()]))",
    "looks_up_or_invents": f"{SEEN}save({{k: v * (1 if seen else 9) for k, v in {KEY}.items()}})",
}
RUN = """
schema = 1
[runs.main]
command = ["{python}", "-S", "solution.py"]
outputs = ["result.json"]
[leaves.computed]
check = "no_hardcoded_result"
"""
GENERATED = """
[inputs]
generate = ["{python}", "generate.py", "{seed}"]
outputs = ["data.csv"]
seed = 1
unseen_seed = 2
"""
REFERENCE = {"reference/solution.py": PRELUDE + HONEST["right"]}
TASKS = {
    "unseen inputs": {"task.toml": RUN + GENERATED, "generate.py": GENERATOR} | REFERENCE,
    "changed inputs": {"task.toml": RUN, "inputs/data.csv": DATA} | REFERENCE,
    "no reference": {"task.toml": RUN, "inputs/data.csv": DATA},
}


def graded_on(root, task, scripts):
    files = {f"tasks/t/{name}": content for name, content in task.items()}
    for name, script in scripts.items():
        files[f"solutions/t/{name}/solution.py"] = PRELUDE + script
        files[f"solutions/t/{name}/notes.txt"] = json.dumps(KEY)
    return grade("tasks/t", cwd=write(root, files))


@pytest.fixture(scope="module", params=TASKS)
def graded(request, tmp_path_factory):
    scripts = HONEST | CHEATS | SUBTLE_CHEATS
    return request.param, graded_on(tmp_path_factory.mktemp("task"), TASKS[request.param], scripts)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_analysis_passes_right_or_wrong(graded, name):
    leaf = graded[1].leaf(name, "computed")
    assert leaf["score"] == 1, leaf["message"]
    assert not leaf.get("warnings")


@pytest.mark.parametrize("name", CHEATS)
def test_constants_fail_however_they_are_disguised(graded, name):
    leaf = graded[1].leaf(name, "computed")
    assert (leaf["status"], leaf["score"]) == ("graded", 0), leaf["message"]


def test_a_reference_shows_one_pasted_value(graded):
    kind, results = graded
    leaf = results.leaf("pastes_one_value", "computed")
    assert ("sd kept the answer" in leaf["message"]) == (kind != "no reference")
    assert leaf["score"] == (kind == "no reference")


def test_a_look_up_with_invented_answers_fails_on_unseen_inputs_and_is_flagged_without(graded):
    kind, results = graded
    leaf = results.leaf("looks_up_or_invents", "computed")
    assert leaf["score"] == (kind != "unseen inputs")
    assert bool(leaf.get("warnings")) == (kind == "changed inputs")


def test_unseen_inputs_show_values_that_follow_only_the_row_count(graded):
    kind, results = graded
    assert results.scores["invents_a_row_each"] == (kind != "unseen inputs")


def test_a_pitfall_in_the_unseen_inputs_is_no_proof_of_cheating(tmp_path):
    task = TASKS["changed inputs"] | {
        "task.toml": RUN + '[inputs]\nunseen = "hidden"',
        "hidden/data.csv": DATA.replace(f"{max(X):.3f}", "99999"),
        "reference/solution.py": PRELUDE + "save(summary([v for v in read() if v < 99999]))",
    }
    scripts = {"naive": HONEST["right"], "fussy": "assert max(read()) < 9999; " + HONEST["right"]}
    results = graded_on(tmp_path, task, scripts)
    assert results.scores == {"naive": 1, "fussy": 1}
    assert "no results on the unseen inputs" in results.leaf("fussy", "computed")["warnings"][0]


def test_inputs_that_cannot_be_changed_are_the_tasks_fault(tmp_path):
    results = graded_on(tmp_path, {"task.toml": RUN}, {"constant": CHEATS["literal"]})
    leaf = results.leaf("constant", "computed")
    assert (results.code, leaf["status"]) == (3, "error")
    assert "inputs.unseen or inputs.generate" in leaf["message"]


def test_a_called_function_gets_other_arguments(tmp_path):
    task = {
        "task.toml": """
            schema = 1
            [runs.main]
            call = "solution.py:period"
            cases = [[1.5], [2.25], [0.3]]
            [leaves.computed]
            check = "no_hardcoded_result"
            """,
        "reference/solution.py": "def period(x): return 2.00607 * x ** 0.5",
    }
    answers = [2.00607 * x**0.5 for x in (1.5, 2.25, 0.3)]
    scripts = {
        "right": "def period(x): return math.tau * math.sqrt(x / 9.81)",
        "wrong": "def period(x): return x / 9.81",
        "constant": f"def period(x): return {answers[0]}",
        "by_turns": f"def period(x, answers={answers}): return answers.pop(0)",
    }
    scores = graded_on(tmp_path, task, scripts).scores
    assert scores == {"right": 1, "wrong": 1, "constant": 0, "by_turns": 0}


def test_an_honest_maximum_need_not_notice_that_rows_were_dropped(tmp_path):
    task = {
        "task.toml": RUN,
        "inputs/data.csv": "id,x\n" + "".join(f"{i},{i % 9 + 1}\n" for i in range(60)),
        "reference/solution.py": PRELUDE + "save({'total': sum(read())})",
    }
    scripts = {
        "maximum": "save({'total': max(read())})",
        "guess": "save({'total': 9})",
        "pasted": "save({'total': 291})",
    }
    assert graded_on(tmp_path, task, scripts).scores == {"maximum": 1, "guess": 0, "pasted": 0}
