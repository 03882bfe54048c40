import pytest
from report.course import graded_course

from pytest_sciscore.cli import main
from pytest_sciscore.results.store import save_results


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    """The results file of a real grading, in the folder of its project."""
    return graded_course(tmp_path_factory.mktemp("course"))


@pytest.fixture
def cli(capsys, monkeypatch):
    """`sciscore` in this process. Gives its exit status and all that it printed."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")

    def run(*args):
        code = main(list(map(str, args)))
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def saved(tmp_path):
    def save(results, name="results.json"):
        save_results(results, tmp_path / name)
        return tmp_path / name

    return save
