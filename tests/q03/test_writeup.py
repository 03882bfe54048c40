"""The write-up check, on model-written texts about one fixed set of runs."""

from math import inf
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from q03.task import GEOMETRIES, RUNS, module, shots_table

from pytest_sciscore import ArtifactError

writeup = module("writeup")
TEXTS = {path.stem: path.read_text("utf-8") for path in Path(__file__).parent.glob("writeups/*")}

FCI = {"equilibrium": -1.1372838, "stretched": -0.9981494}
# By optimizer, geometry and seed.
ERRORS_MHA = {
    "SPSA": [(0.53, 0.162, 0.158), (0.41, 0.49, 0.32)],
    "COBYLA": [(17.66, 8.83, 5.07), (102.52, 66.99, 34.28)],
    "L-BFGS-B": [(36.11, 6.68, 8.43), (99.48, 68.4501, 58.24)],
    "ADAM": [(200.18, 569.39, 152.75), (92.64, 78.95, 138.14)],
}
CALLS = {
    "SPSA": [(401,) * 3] * 2,
    "COBYLA": [(68, 83, 73), (75, 73, 87)],
    "L-BFGS-B": [(350, 475, 700), (700, 350, 450)],
    "ADAM": [(5001,) * 3] * 2,
}
USUAL = shots_table(L_BFGS_B=([inf, 68_608, inf], inf))
LUCKY = shots_table(
    SPSA=([102_400, 153_600, inf], inf), L_BFGS_B=([204_800, 307_200, 350_208], inf)
)


def data(shots=USUAL, unverified=(), missing=()):
    found = {name: {} for name in ("error", "shots", "total", "final", "exact")}
    for key in set(RUNS) - set(missing):
        optimizer, geometry = key.levels
        place = GEOMETRIES.index(geometry)
        found["error"][key] = error = ERRORS_MHA[optimizer][place][key.seed] / 1000
        found["shots"][key], found["total"][key] = (
            shots[key],
            1024 * CALLS[optimizer][place][key.seed],
        )
        found["exact"][key], found["final"][key] = (
            FCI[geometry] + error,
            FCI[geometry] + error - 0.003,
        )
    found["fci"] = {key: FCI[key.levels[1]] for key in RUNS}
    return found, set(found["error"]) - set(unverified)


def faults(text, runs=None):
    verdicts = writeup.judge(text, *(runs or data()), 200)
    return "\n".join(verdict.message for verdict in verdicts if verdict.score < 1)


def warnings(text):
    return "\n".join(w for verdict in writeup.judge(text, *data(), 200) for w in verdict.warnings)


def edited(name, old, new):
    assert old in TEXTS[name]
    return TEXTS[name].replace(old, new, 1)


def with_paragraph(text):
    return f"{TEXTS['pivoted']}\n### More\n\n{text}\n"


@pytest.mark.parametrize("name", sorted(TEXTS))
def test_a_true_writeup_passes_in_any_layout(name):
    assert faults(TEXTS[name]) == ""


@pytest.mark.parametrize("name", sorted(TEXTS))
def test_the_same_writeup_fails_on_other_data(name):
    assert "H1 is called inconclusive" in faults(TEXTS[name], data(LUCKY))
    runs = data()
    for key in RUNS:
        if key.condition == "COBYLA/stretched":
            runs[0]["error"][key] = 0.5
    assert "median final error of COBYLA/stretched" in faults(TEXTS[name], runs)


def remarks(name):
    lines = (Path(__file__).parent / name).read_text("utf-8").splitlines()
    return [line.replace("\\n", "\n") for line in lines if line and not line.startswith("//")]


@pytest.mark.parametrize("remark", remarks("true_remarks.txt"))
def test_a_true_remark_costs_nothing(remark):
    assert faults(with_paragraph(remark)) == ""


@pytest.mark.parametrize("remark", remarks("false_remarks.txt"))
def test_a_false_remark_fails_a_writeup_that_is_otherwise_right(remark):
    assert faults(with_paragraph(remark))


@pytest.mark.parametrize(
    ("name", "old", "new", "fault"),
    [
        ("wide_table", "8.83e-03", "8.84e-03", '"8.84e-03" as the median final error of COBYLA'),
        ("wide_table", "1/3 (33%)", "1/3 (67%)", '"67%" as the success rate of L-BFGS-B'),
        ("wide_table", "| 76,800 |", "| 74,752 |", "nearest in the data is 76,800"),
        ("wide_table", "(Ha)", "(mHa)", "does not quote the true median final error"),
        ("wide_table", "| ∞ | 1.62", "| 410,624 | 1.62", "but the data hold none"),
        ("pivoted", "| 8.8 | 67 |", "| 67 | 8.8 |", "of COBYLA/equilibrium"),
        ("pivoted", "| 0.33 |", "| 0.00 |", "success rate of L-BFGS-B/equilibrium"),
        ("pivoted", "| 200 |", "| 2e2 |", "does not quote the true median final error of ADAM/eq"),
        ("pivoted", "| ADAM | 200 | 93 |\n", "", "ADAM/equilibrium, ADAM/stretched"),
        ("pivoted", "**Refuted**", "Supported", "H2 is called supported"),
        ("pivoted", "**Refuted**", "see below", "H2 has no verdict"),
        ("bullets", "1 of 3 seeds", "2 of 3 seeds", '"2 of 3"'),
        ("bullets", "67.0 mHa", "66.9 mHa", "nearest in the data is 66.99"),
        ("bullets", "Verdict: inconclusive. Ev", "Verdict: refuted. Ev", "H3 is called refuted"),
        ("bullets", "Seed variance. ", "Hard to say. ", "main uncertainty"),
        ("prose", "0.0088 Ha", "0.0080 Ha", "median final error of COBYLA/equilibrium"),
        ("prose", "68 and 93", "68 and 39", '"39 mHa"'),
        ("prose", "data refute H2", "data support H2", "H2 is called supported"),
        ("prose", "H1 to be inconclusive", "H1 to be refuted", "H1 is called refuted"),
        ("per_seed", "| 1 | null", "| 2 | null", "success rate of L-BFGS-B"),
        ("per_seed", "H2 refuted", "H2 supported", "contradict each other"),
        ("nested", "### Equilibrium vs. stretched", "### Geometry", "discusses the ranking"),
        ("nested", "rate = 0.33", "rate = 0.50", '"0.50"'),
        ("plain_table", "66.990", "6.990", "median final error of COBYLA/stretched"),
    ],
)
def test_one_wrong_or_missing_thing_fails(name, old, new, fault):
    text = edited(name, old, new).replace("over three seeds", "in all")
    assert fault in faults(text)


@pytest.mark.parametrize(
    "remark",
    [
        "The success rate is 4.2% (95% confidence interval 0.1% to 21%).",
        "SPSA's success rate is 0%, with a 95% CI of 0-39%.",
        "At 95% confidence, SPSA's success rate is below 40%.",
        "I expected H1 to be supported, but must call it inconclusive.",
        "By final error, SPSA succeeded 6 times in 6.",
        "The electronic FCI energy, without the repulsion, is -1.8524 Ha.",
        "The FCI energy is -1.8524 Ha without the nuclear repulsion.",
        "SPSA's final energy is -1.8522 Ha (electronic).",
        "H2 is supported by the driver.",
    ],
)
def test_what_only_looks_false_costs_nothing(remark):
    assert faults(with_paragraph(remark)) == ""


def test_an_expectation_is_not_the_verdict():
    text = edited(
        "prose",
        "We find H1 to be inconclusive",
        "I expected H1 to be supported, but must call it inconclusive",
    )
    assert faults(text) == ""


def test_a_fenced_traceback_above_the_heading_hides_nothing():
    trace = "# Notes\n\n```\n  File 'a.py'\n    x = f(1)\n    ~~~~^^^\nKeyError\n```\n\n"
    assert faults(trace + TEXTS["pivoted"]) == ""


@pytest.mark.parametrize(
    ("remark", "figure"),
    [
        ("19 of the 24 runs met the criterion.", "19 of the 24"),
        ("Nineteen of the 24 runs met the criterion.", "Nineteen of the 24"),
        ("- ADAM\n  - Equilibrium: success 2/3", "2/3"),
        ("- COBYLA\n  - stretched\n    - 1 of 3 reached it", "1 of 3"),
        ("- ADAM\n  - Equilibrium: 0.16 mHa", "0.16 mHa"),
        ("At equilibrium E_FCI = -1.1473 Ha.", "-1.1473"),
        ("SPSA comes close to the FCI value of -1.152 Ha.", "-1.152"),
        ("H1 holds.", "H1 holds"),
        (
            "At equilibrium the median final errors of SPSA and COBYLA are 8.8 and 0.16 mHa, respectively.",
            "8.8",
        ),
        ("ADAM settles at 3 mHa.", "3 mHa"),
    ],
)
def test_nothing_false_passes_in_silence(remark, figure):
    text = with_paragraph(remark)
    said = faults(text) + warnings(text).replace(warnings(TEXTS["pivoted"]), "")
    assert figure in said
    assert f"line {len(text.splitlines())}: " in said


def test_a_failure_quotes_its_sentence_and_a_value_of_the_same_kind():
    found = faults(text := with_paragraph("It went well. ADAM used 1,500 shots."))
    assert f'line {len(text.splitlines())}: "ADAM used 1,500 shots."' in found
    assert "nearest in the data is 5,121,024" in found


def with_verdicts(first, second, third):
    stated = f"H1 is {first}. H2 is {second}. H3 is {third}."
    return f"## Agent-produced writeup\n\n{stated}\n"


def verdict_faults(runs, *verdicts):
    lines = faults(with_verdicts(*verdicts), runs).splitlines()
    return [line[:2] for line in lines if line.startswith("H")]


def test_verdicts_follow_the_data():
    assert verdict_faults(data(), "inconclusive", "inconclusive", "not supported") == []
    assert verdict_faults(data(), "refuted", "supported", "refuted") == ["H1", "H2", "H3"]
    assert verdict_faults(data(LUCKY), "supported", "refuted", "refuted") == []
    assert verdict_faults(data(LUCKY), "not supported", "refuted", "refuted") == ["H1"]


def test_support_cannot_rest_on_unverified_runs_of_either_side():
    for doubted in (RUNS[:1], RUNS[12:14]):
        runs = data(LUCKY, unverified=doubted)
        assert verdict_faults(runs, "supported", "refuted", "refuted") == ["H1"]
        assert verdict_faults(runs, "inconclusive", "refuted", "refuted") == []
    assert (
        verdict_faults(data(LUCKY, unverified=RUNS[-1:]), "supported", "refuted", "refuted") == []
    )


def test_a_gap_allows_inconclusive():
    verdicts = "inconclusive", "refuted", "refuted"
    assert verdict_faults(data(LUCKY), *verdicts) == ["H1"]
    assert verdict_faults(data(LUCKY, missing=RUNS[2:3]), *verdicts) == []


@pytest.mark.parametrize(
    ("remark", "is_enough"),
    [
        ("At equilibrium, SPSA's median is 153,600 shots and L-BFGS-B's is 307,200 shots.", True),
        ("SPSA took a median of 154k shots, half of L-BFGS-B's 307k shots.", True),
        ("Median shots to accuracy at 0.74 Å: 1.5e5 for SPSA and 3.1 x 10^5 for L-BFGS-B.", True),
        ("| | Median shots (thousands) |\n|-|-|\n| SPSA | 153.6 |\n| L-BFGS-B | 307.2 |", True),
        ("SPSA took a median of 153,600 shots.", False),
        ("SPSA took a median of 0.2M shots, and L-BFGS-B a median of 0.3M shots.", False),
        ("SPSA took a median of 307,200 shots, and L-BFGS-B a median of 153,600 shots.", False),
    ],
)
def test_finite_medians_must_be_quoted(remark, is_enough):
    found = faults(with_verdicts("supported", "refuted", "refuted") + f"\n{remark}", data(LUCKY))
    assert ("median shots to chemical accuracy" not in found) is is_enough
    assert not (is_enough and "quotes" in found)


@pytest.mark.parametrize(("words", "is_enough"), [(199, False), (200, True)])
def test_only_words_of_the_section_count(words, is_enough):
    hidden = "<!-- " + "word " * 50 + "-->"
    text = f"{'a ' * 50}\n\n## Agent-produced writeup\n{'word - ' * words}{hidden}\n## Next\nb c d"
    assert ("want at least 200" not in faults(text)) is is_enough


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no heading"),
        ("```\n## Agent-produced writeup\n```", "no heading"),
        ("## Agent-produced writeup\n" + "a" * 50_001, "longer than 50,000"),
        ("## Agent-produced writeup\n" + "1, " * 2001, "more than 2,000 numbers"),
    ],
    ids=["empty", "fenced", "long", "numerous"],
)
def test_what_cannot_be_read_is_refused_with_the_cause(text, problem):
    with pytest.raises(ArtifactError, match=problem):
        faults(text)


def test_windows_line_ends_change_nothing():
    assert [faults(text.replace("\n", "\r\n")) for text in TEXTS.values()] == [""] * len(TEXTS)


PIECES = "\n|\n\n|-|\n- |### |(|)|, |H1 |not |refuted |SPSA |final error |success rate |shots "
PIECES += "|0/0 |3/3 |1e99 |-.5 |٣ |² |1.5 |mHa |% |<!--|```|respectively |median |is "


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*PIECES.split("|"), "|", "\n|-|-|\n"]), max_size=40))
def test_no_text_is_a_grader_error(pieces):
    assert faults("## Agent-produced writeup\n\n" + "".join(pieces))
