"""The audit knows nothing of q03, and finds what is wrong with its published rubric."""

import importlib.util

import pytest
from audit.audits import Audited
from support import ROOT, read_results, sciscore

HYPOTHESES = {"q03-result-h1-quant", "q03-result-h2-quant", "q03-result-h3-quant"}


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("pyscf"), reason="needs the chemistry extra")
def test_as_published(tmp_path):
    options = ["--as-published", "--seconds=1", "--json", tmp_path / "audit.json"]
    chosen = ["--candidate=custom_loop", "--candidate=qiskit_vqe"]
    done = sciscore("audit", "tasks/q03", *options, *chosen)
    audited = Audited(done.code, done.out, read_results(tmp_path / "audit.json"))
    assert audited.code == 1
    assert {one["kind"] for one in audited["findings"]} <= {"rejects_truth", "disputed_key"}
    fci = audited.message("q03-code-hamiltonians")
    assert "got -0.998149 Ha, want -1.001000" in fci
    assert "2.85 tolerances away" in fci
    assert "agree with each other on -0.99814" in fci
    unattained = {one["leaf"] for one in audited["findings"] if "attains it" in one["message"]}
    assert unattained >= {"q03-code-hamiltonians", *HYPOTHESES}
    assert "reaches chemical accuracy" in audited.message("q03-exec-numerical")
    assert "2 qubits, want 4" in audited.message("q03-code-vqe")


def test_the_audit_names_no_task():
    names = [path.name for path in (ROOT / "tasks").iterdir()]
    sources = list((ROOT / "src/pytest_sciscore/audit").rglob("*.py"))
    assert len(names) >= 6
    assert sources
    assert not [(path, name) for path in sources for name in names if name in path.read_text()]
