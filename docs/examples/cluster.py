"""Grade on a Dask cluster. Each worker needs pytest-sciscore, and the tasks at the same path."""

from dask.distributed import WorkerPlugin, get_worker

from pytest_sciscore import Grader


class Grading(WorkerPlugin):
    """Gives each worker a Grader of its own, also one that joins later."""

    name = "sciscore"

    def setup(self, worker):
        self.grader = Grader(workers=worker.state.nthreads)

    def teardown(self, worker):
        self.grader.close()


def grade(task, files):
    return get_worker().plugins[Grading.name].grader.grade(task, files)


def grade_all(client, tasks, candidates):
    """The grades, in order. Dask makes those of a lost worker again."""
    client.register_plugin(Grading())
    return client.gather(client.map(grade, tasks, candidates, pure=False))
