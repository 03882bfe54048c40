"""xdist, shards, and everything that can go wrong while grading."""

import signal
import subprocess
from collections import Counter

import psutil
import pytest
from grading.project import TASK, custom_leaves, project, script
from support import PYTEST, environment, grade, grades_of, read_results, sciscore, wait_until

MIXED = {f"c{i}": script(x=[1, 5, 5, 5, 9][i % 5], y=2 + i % 2, before=f"# {i}") for i in range(7)}


def logging_project(root, candidates, **options):
    """A project whose scripts each add their name to a file when they start."""
    log = root / "log" / "runs"
    log.parent.mkdir()
    log.touch()

    def logged(name, text):
        return f"with open({str(log)!r}, 'a') as log: log.write('{name}\\n')\n{text}"

    options["extra"] = options.get("extra", "") + f"\n[isolation]\nallow_writes = [{str(log)!r}]"
    files = options.pop("files", {}) | {"tasks/t/reference/solution.py": logged("ref", script())}
    scripts = {name: logged(name, text) for name, text in candidates.items()}
    project(root, scripts, files=files, **options)
    return lambda: Counter(log.read_text().split())


def test_four_workers_run_each_candidate_once_and_agree_with_a_serial_run(tmp_path):
    runs = logging_project(tmp_path, MIXED)
    parallel = grade("-n", "4", cwd=tmp_path)
    assert runs() == dict.fromkeys([*MIXED, "ref"], 1)
    serial = grade("--sciscore-fresh", "-p", "no:xdist", "-p", "no:timeout", cwd=tmp_path)
    assert runs() == dict.fromkeys([*MIXED, "ref"], 2)
    assert (parallel.code, grades_of(parallel.results)) == (serial.code, grades_of(serial.results))


def test_a_regrade_runs_only_what_changed(tmp_path):
    runs = logging_project(tmp_path, {"a": script(x=1.5), "b": script()})
    assert grade(cwd=tmp_path).scores == {"a": 0.4, "b": 1}
    toml, source = tmp_path / "tasks/t/task.toml", tmp_path / "solutions/t/b/solution.py"
    toml.write_text(toml.read_text().replace("atol = 0.01", "atol = 1"))
    source.write_text(source.read_text().replace('"y": 2', '"y": 3'))
    again = grade(cwd=tmp_path)
    assert (again.scores, runs()) == ({"a": 1, "b": 0.8}, {"a": 1, "b": 2, "ref": 1})
    assert [one["runs"][0]["reused"] for one in again.candidates.values()] == [True, False]
    assert sciscore("clear-cache", cwd=tmp_path).code == 0
    grade(cwd=tmp_path)
    assert runs() == {"a": 2, "b": 3, "ref": 2}


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_check_that_dies_or_hangs_costs_its_own_leaf_only(tmp_path, workers):
    leaves = custom_leaves(
        odd="import numpy; return Verdict(numpy.float32(1), numpy.str_('\\udc80'))",
        exits="os._exit(0)",
        crashes="import ctypes; ctypes.string_at(0)",
        killed="os.kill(os.getpid(), signal.SIGKILL)",
        hangs="sub.exists('hang') and time.sleep(60); return Verdict(1)",
        after="return Verdict.close(sub.json('result.json')['x'], 1)",
    )
    leaves["files"]["solutions/t/a/hang"] = ""
    task = "check_seconds = 5\n" + TASK
    runs = logging_project(tmp_path, {"a": script(), "b": script()}, task=task, **leaves)
    graded = grade("-n", workers, cwd=tmp_path)
    assert graded.code == 3
    assert (
        graded.short("a")
        == graded.short("b") | {"hangs"}
        == {"exits", "crashes", "killed", "hangs"}
    )
    assert "checks.py" in graded.leaf("a", "crashes")["message"]
    assert "timed out after 5 s" in graded.leaf("a", "hangs")["message"]
    assert runs() == {"a": 1, "b": 1, "ref": 1}


def test_a_worker_that_is_killed_once_loses_nothing(tmp_path):
    once = (
        "os.path.exists('killed') or (open('killed', 'w'), os.kill(os.getppid(), 9), time.sleep(9))"
    )
    runs = logging_project(tmp_path, MIXED, **custom_leaves(kills=f"{once}; return Verdict(1)"))
    graded = grade("-n", "2", "--sciscore-fail-under=0", cwd=tmp_path)
    assert (graded.code, "replacing crashed worker" in graded.out) == (0, True), graded.out
    assert all(one["score"] == one["score_max"] for one in graded.candidates.values())
    assert set(runs().values()) == {1}


@pytest.mark.parametrize(("restarts", "status"), [(8, "error"), (0, "not_run")])
def test_a_leaf_that_always_kills_its_worker_is_accounted_for(tmp_path, restarts, status):
    leaves = custom_leaves(
        kills="os.kill(os.getppid(), 9); time.sleep(9)", after="return Verdict(1)"
    )
    project(tmp_path, {"a": script()}, **leaves)
    options = ["-n", "2", f"--max-worker-restart={restarts}", "--sciscore-fail-under=0"]
    graded = grade(*options, cwd=tmp_path)
    assert (graded.code, graded.scores) == (3, {"a": 1})
    assert graded.leaf("a", "kills")["status"] == status
    assert graded.leaf("a", "after")["status"] == ("graded" if restarts else "not_run")


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_users_timeout_neither_reruns_nor_loses_a_candidate(tmp_path, method):
    runs = logging_project(tmp_path, {"slow": script(before="import time; time.sleep(1.5)")})
    graded = grade("--timeout=0.3", f"--timeout-method={method}", "-n", "1", cwd=tmp_path)
    assert (graded.code, graded.scores, runs()["slow"]) == (0, {"slow": 1}, 1)


def test_a_users_timeout_ends_a_hung_check(tmp_path):
    project(tmp_path, {"a": script()}, **custom_leaves(hangs="time.sleep(100)"))
    graded = grade("--timeout=0.5", cwd=tmp_path)
    assert (graded.code, graded.short("a")) == (3, {"hangs"})
    assert "timed out after 10.5 s" in graded.leaf("a", "hangs")["message"]


@pytest.mark.parametrize(
    ("number", "workers"),
    [(signal.SIGINT, "0"), (signal.SIGINT, "1"), (signal.SIGTERM, "0"), (signal.SIGKILL, "0")],
)
def test_an_interrupted_grading_saves_what_it_has_and_leaves_nothing(tmp_path, number, workers):
    sleeper = script(before="import time; time.sleep(50)")
    runs = logging_project(tmp_path, {"a": script(), "b": sleeper})
    (scratch := tmp_path / "tmp").mkdir()
    command = [*PYTEST, "--sciscore", "--sciscore-json=out.json", "-n", workers]
    env = environment({"TMPDIR": str(scratch)})
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as grader:
        try:
            wait_until(lambda: runs()["b"])
            family = psutil.Process(grader.pid).children(recursive=True)
        finally:
            grader.send_signal(number)
    wait_until(lambda: not any(map(is_alive, family)), seconds=20)
    if number != signal.SIGKILL:
        results = read_results(tmp_path / "out.json")
        a, b = results["tasks"][0]["candidates"]
        assert (grader.returncode, results["interrupted"]) == (2, True)
        assert (a["score"], b["score"], b["score_max"]) == (1, 0, 1)
        assert not list(scratch.glob("sciscore*"))
    resumed = grade("--sciscore-candidate=a", cwd=tmp_path)
    assert (resumed.scores, runs()["a"]) == ({"a": 1}, 1)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_results_that_cannot_be_written_at_the_end_are_saved_elsewhere(tmp_path):
    spoil = "os.rmdir('out'); open('out', 'w'); return Verdict(1)"
    project(tmp_path, {"a": script()}, **custom_leaves(spoils=spoil))
    graded = grade("--sciscore-json=out/r.json", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert (graded.code, "cannot be written" in graded.out) == (3, True)
    (saved,) = tmp_path.glob("sciscore-results-*.json")
    assert read_results(saved)["tasks"][0]["candidates"][0]["score"] == 1


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    roster = "candidate,agent,model\n" + "".join(f"{name},a,m\n" for name in [*MIXED, "absent"])
    root = project(
        tmp_path_factory.mktemp("shards"), MIXED, files={"solutions/t/attempts.csv": roster}
    )
    for index in (1, 2, 3):
        options = [f"--sciscore-shard={index}/3", f"--sciscore-json={index}.json"]
        grade(*options, "--sciscore-require=y", cwd=root)
    return root


def test_merged_shards_equal_an_unsharded_run(shards):
    assert sciscore("merge", "3.json", "1.json", "2.json", "-o", "all.json", cwd=shards).code == 1
    merged, whole = read_results(shards / "all.json"), grade("--sciscore-require=y", cwd=shards)
    assert grades_of(merged) == grades_of(whole.results)
    assert merged["shard"] is None
    assert len(merged["tasks"][0]["attempts"]) == len(MIXED) + 1
    assert merged["tasks"][0]["warnings"]


def test_a_missing_repeated_or_mismatched_shard_is_reported(shards):
    grade("--sciscore-shard=3/3", "--sciscore-json=ungated.json", cwd=shards)
    for files, message in [
        (["1.json", "3.json"], "missing shard: 2/3"),
        (["1.json", "2.json", "2.json", "3.json"], "repeated shard: 2/3"),
        (["1.json", "2.json", "ungated.json"], "mismatched shard"),
    ]:
        done = sciscore("merge", *files, "-o", "bad.json", cwd=shards)
        assert (done.code, message in done.out) == (4, True), done.out
    assert not (shards / "bad.json").exists()


def test_a_shard_that_is_dealt_no_candidate_still_reports(shards):
    graded = grade("--sciscore-shard=9/9", cwd=shards)
    assert (graded.code, graded.candidates, graded.results["shard"]["index"]) == (0, {}, 9)
