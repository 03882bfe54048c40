"""Grader: the way in for programs, such as a training loop or an evaluation harness."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Self, get_args

from msgspec.structs import replace

from pytest_sciscore.engine.check_process import CheckProcess
from pytest_sciscore.engine.ledger import Account
from pytest_sciscore.engine.session import RunOptions, default_cache, make_scratch
from pytest_sciscore.errors import NotFinalError
from pytest_sciscore.loading.candidates import Candidate, candidate_at
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.results import build
from pytest_sciscore.results.model import CandidateResult, LeafResult, TaskResult
from pytest_sciscore.results.store import save_results
from pytest_sciscore.running import IsolationMode, Scratch, remove_tree
from pytest_sciscore.task.model import Task

Place = str | os.PathLike[str]
Work = Place | Mapping[str, str | bytes]
_MOST_TASKS = 256


class Grade:
    """One candidate's result on one task."""

    def __init__(self, task: TaskResult, candidate: CandidateResult) -> None:
        self._task, self._candidate = task, candidate
        self.task: str = task.id
        self.name: str = candidate.name
        self.score: float = candidate.score
        """The lower bound."""
        self.score_max: float = candidate.score_max
        self.strict_success: bool = candidate.strict_success
        self.metrics: dict[str, float] = candidate.metrics
        self.leaves: dict[str, LeafResult] = {leaf.id: leaf for leaf in candidate.leaves}

    def __repr__(self) -> str:
        score = f"{self.score:g}" if self.final else f"{self.score:g} to {self.score_max:g}"
        return f"<Grade of {self.name!r} on {self.task!r}: {score}>"

    @property
    def final(self) -> bool:
        """Whether every leaf is graded."""
        return all(leaf.status == "graded" for leaf in self.leaves.values())

    @property
    def feedback(self) -> str:
        """Why marks were lost, without the ground truth and without hidden leaves."""
        shown = self._task.rubric.leaves() if self._task.rubric else []
        short = [self.leaves[node.id] for node in shown if not node.hidden]
        return "\n".join(_feedback(leaf) for leaf in short if leaf.fell_short)

    def reward(self, strict: bool = False) -> float:
        """The score, or with `strict` 0 or 1. It raises, so that our fault never trains a model."""
        for leaf in self.leaves.values():
            if leaf.status != "graded":
                why = f"{leaf.id} is not graded ({leaf.status}): {leaf.message}"
                raise NotFinalError(f"{self.name} has no reward on {self.task}, since {why}")
        return float(self.strict_success) if strict else self.score


class Grader:
    """Grades candidates of any task, `workers` at a time. Threads and coroutines may share one."""

    def __init__(
        self,
        workers: int = 1,
        *,
        isolation: IsolationMode = "auto",
        cache_dir: Place | None = None,
        fresh: bool = False,
        as_published: bool = False,
    ) -> None:
        if not isinstance(workers, int) or workers < 1:
            raise ValueError(f"workers must be a whole number, 1 or more, not {workers!r}")
        if isolation not in get_args(IsolationMode):
            raise ValueError(f"isolation must be one of {get_args(IsolationMode)}: {isolation!r}")
        self._options = RunOptions(
            isolation, Path(cache_dir).absolute() if cache_dir else None, fresh
        )
        self._options.validate("isolation=")
        self._as_published = as_published
        self._workers = workers
        self._tasks: dict[Path, tuple[Task, TaskResult, RunOptions]] = {}
        self._loading = threading.Lock()
        self._pool = _Pool(workers)
        self._close = weakref.finalize(self, self._pool.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End its processes, with any grades that are under way, and remove its scratch files."""
        self._close()

    def grade(self, task: Place, candidate: Work, *, name: str | None = None) -> Grade:
        """Grade a folder, an archive, or a mapping of file names to text or bytes."""
        return self._pool.wait(self._submit(task, candidate, name))

    async def grade_async(self, task: Place, candidate: Work, *, name: str | None = None) -> Grade:
        """As `grade`. Cancelling it ends the candidate's run."""
        import asyncio

        future = self._submit(task, candidate, name)
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._pool.cancel(future)

    def grade_many(self, pairs: Iterable[tuple[Place, Work]]) -> Iterator[Grade]:
        """Grade (task, candidate) pairs side by side, and give their grades in order."""
        ahead: deque[Future[Grade]] = deque()
        try:
            for task, candidate in pairs:
                ahead.append(self._submit(task, candidate, None))
                if len(ahead) > 16 * self._workers:
                    yield self._pool.wait(ahead.popleft())
            while ahead:
                yield self._pool.wait(ahead.popleft())
        finally:
            for future in reversed(ahead):
                self._pool.cancel(future)

    def save(self, grades: Iterable[Grade], path: Place) -> None:
        """Write grades as the document that --sciscore-json writes. A repeated name is numbered."""
        tasks: dict[str, tuple[TaskResult, dict[str, CandidateResult]]] = {}
        repeats: dict[tuple[str, str], int] = {}
        for grade in grades:
            task, candidates = tasks.setdefault(grade.task, (grade._task, {}))
            if task.content_hash != grade._task.content_hash:
                raise ValueError(f"the grades are of two versions of {task.id}. Save them apart.")
            name = grade.name
            while name in candidates:
                repeats[task.id, grade.name] = count = repeats.get((task.id, grade.name), 1) + 1
                name = f"{grade.name}~{count}"
            candidates[name] = replace(grade._candidate, name=name)
        filled = [build.with_candidates(task, found.values()) for task, found in tasks.values()]
        save_results(build.results(filled, as_published=self._as_published), Path(path))

    def _submit(self, task: Place, work: Work, name: str | None) -> Future[Grade]:
        if not self._close.alive:
            raise RuntimeError("this Grader is closed")
        if not isinstance(task, str | os.PathLike):
            raise TypeError(f"a task is the path of its folder, not {type(task).__name__}")
        place = Path(os.path.abspath(task))
        handed_in = (
            Path(os.path.abspath(work)) if isinstance(work, str | os.PathLike) else _files(work)
        )
        return self._pool.submit(lambda process: self._grade(process, place, handed_in, name))

    def _grade(
        self, process: CheckProcess, place: Path, work: Path | dict[str, bytes], name: str | None
    ) -> Grade:
        task, summary, options = self._load(place)
        with closing(Scratch(self._pool.scratch)) as scratch:
            if isinstance(work, Path):
                candidate = candidate_at(task, work)
            else:
                folder = scratch.stage(work)
                candidate = Candidate(f"candidate-{folder.name[-8:]}", (folder,))
            candidate = candidate._replace(name=name or candidate.name)
            account, left = (
                Account(task, candidate.name),
                deque((candidate, x) for x in task.leaves),
            )
            while left:
                account.record(process.grade(options, task, left.popleft(), left, last=True)[0])
        return Grade(summary, account.result())

    def _load(self, place: Path) -> tuple[Task, TaskResult, RunOptions]:
        with self._loading:
            known = self._tasks.pop(place, None)
            if known is None or known[0].has_changed():
                task = load_task(place, as_published=self._as_published)
                cache_dir = self._options.cache_dir or default_cache(task.folder)
                known = task, build.task_result(task), self._options._replace(cache_dir=cache_dir)
            self._tasks[place] = known
            if len(self._tasks) > _MOST_TASKS:
                del self._tasks[next(iter(self._tasks))]
            return known


class _Pool:
    """Check processes, each lent to one grade at a time."""

    def __init__(self, workers: int) -> None:
        self.scratch = make_scratch()
        self._owner = os.getpid()
        self._threads = ThreadPoolExecutor(workers, "sciscore")
        self._lock = threading.Lock()
        self._idle: list[CheckProcess] = []
        self._busy: dict[Future[Grade], CheckProcess] = {}
        self._closed = False

    def submit(self, grade: Callable[[CheckProcess], Grade]) -> Future[Grade]:
        if os.getpid() != self._owner:
            raise RuntimeError("a Grader cannot cross a fork. Make one in each process.")
        future: Future[Grade] = Future()
        self._threads.submit(self._serve, future, grade)
        return future

    def wait(self, future: Future[Grade]) -> Grade:
        try:
            return future.result()
        finally:
            self.cancel(future)  # After Ctrl-C.

    def cancel(self, future: Future[Grade]) -> None:
        with self._lock:
            if not future.cancel() and future in self._busy:
                self._busy[future].cancel()

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._closed = True
            for process in self._busy.values():
                process.cancel()
        if not threading.current_thread().name.startswith("sciscore"):
            self._threads.shutdown()
        for process in self._idle:
            process.close()
        remove_tree(self.scratch)

    def _serve(self, future: Future[Grade], grade: Callable[[CheckProcess], Grade]) -> None:
        with self._lock:
            if self._closed:
                future.cancel()
            if not future.set_running_or_notify_cancel():
                return
            own = self.scratch / os.urandom(3).hex()
            process = self._busy[future] = self._idle.pop() if self._idle else CheckProcess(own)
        try:
            process.scratch.mkdir(exist_ok=True)
            settle = partial(future.set_result, grade(process))
        except BaseException as error:
            settle = partial(future.set_exception, error)
        with self._lock:
            del self._busy[future]
            if reusable := not (process.cancelled or process.deaths):
                self._idle.append(process)
        if not reusable:
            # One that died left its files behind.
            process.close()
            remove_tree(process.scratch)
        settle()


def _files(work: object) -> dict[str, bytes]:
    if not isinstance(work, Mapping):
        kind = type(work).__name__
        raise TypeError(f"a candidate is a path, or a mapping of names to contents, not {kind}")
    files: dict[str, bytes] = {}
    for name, content in work.items():
        if not isinstance(name, str) or not isinstance(content, str | bytes):
            kinds = f"{type(name).__name__} and {type(content).__name__}"
            raise TypeError(f"the file {name!r}: expected a name and text or bytes, not {kinds}")
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise ValueError(f"{name!r} is not a path inside the candidate's folder")
        if str(path) in files or max(len(os.fsencode(part)) for part in path.parts) > 255:
            raise ValueError(f"{name!r} is given twice, or is too long for a file's name")
        # A model can write half a surrogate pair, which must cost a syntax error at most.
        files[str(path)] = content.encode(errors="replace") if isinstance(content, str) else content
    folders = {str(up) for name in files for up in PurePosixPath(name).parents}
    if both := folders & files.keys():
        raise ValueError(f"{min(both)!r} is given as a file and as a folder")
    return files


def _feedback(leaf: LeafResult) -> str:
    reviewed = leaf.review.reason if leaf.review and not leaf.review.stale else ""
    return f"{leaf.id}: {reviewed or leaf.feedback or 'falls short'}"
