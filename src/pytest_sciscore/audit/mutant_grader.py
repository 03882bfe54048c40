"""Grade the mutants of one solution."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pytest_sciscore.audit import mutants as m
from pytest_sciscore.audit.altered import Altered, MutantFiles
from pytest_sciscore.audit.mutants import Document, Form, Mutant, Values
from pytest_sciscore.audit.reads import Reads, Watcher
from pytest_sciscore.audit.subjects import Subject, grade
from pytest_sciscore.programs.program import Program
from pytest_sciscore.programs.task_runner import TaskRunner
from pytest_sciscore.results.model import LeafResult

_SLOW_SECONDS = 0.5


class MutantGrader:
    """One solution, the leaves on which it earns marks, and what each mutant of it earns."""

    def __init__(
        self, task_runner: TaskRunner, subject: Subject, leaves: Iterable[str], scratch: Path
    ) -> None:
        self.task_runner, self.task = task_runner, task_runner.task
        self.subject = subject
        self.reads: dict[str, Reads] = {}
        self.trials: dict[str, dict[Mutant, LeafResult]] = defaultdict(dict)
        self.spent: dict[str, float] = defaultdict(float)
        """CPU seconds, by leaf."""
        self._real = Program(task_runner, subject.code)
        self._mutant_files = MutantFiles(scratch)
        self._current = Mutant(""), self._real
        self._watch(leaves)
        self._confirm_writers()

    def trial(self, leaf: str, mutant: Mutant) -> LeafResult | None:
        """The leaf's result for a mutant, or None if the mutant changes nothing."""
        if mutant not in self.trials[leaf]:
            start = time.process_time()
            if self._current[0] != mutant:
                # Leaves that are shown one mutant in turn share its files and their own work.
                self._mutant_files.clear()
                self._current = mutant, Altered(self._real, self._mutant_files, mutant)
            if self._changes_something(leaf, mutant):
                self.trials[leaf][mutant] = grade(self.task.leaves[leaf], self._current[1])
            self.spent[leaf] += time.process_time() - start
        return self.trials[leaf].get(mutant)

    def passes(self, leaf: str, mutant: Mutant) -> bool:
        """It loses nothing. A mutant that makes the check raise neither passes nor fails."""
        result = self.trial(leaf, mutant)
        return bool(result and result.score is not None and result.score >= self._score(leaf))

    def fails(self, leaf: str, mutant: Mutant) -> bool:
        result = self.trial(leaf, mutant)
        return bool(result and result.score is not None and result.score < self._score(leaf))

    def document(self, leaf: str, file: str, form: Form | None = None) -> Document:
        reads = self.reads[leaf].files[file]
        return self._mutant_files.document(reads.folders[0], file, form or reads.form)

    def fields(self, leaf: str, file: str) -> dict[str, Values]:
        """The fields of a file that the leaf reads."""
        reads, document = self.reads[leaf].files[file], self.document(leaf, file)
        return {k: v for k, v in document.fields.items() if reads.uses(document, k)}

    def files(self, leaf: str) -> list[Mutant]:
        """A mutant with no change yet, for each file that the leaf reads."""
        return [Mutant("", name, reads.form) for name, reads in self.reads[leaf].files.items()]

    def _score(self, leaf: str) -> float:
        return self.subject.scores[leaf]

    def _changes_something(self, leaf: str, mutant: Mutant) -> bool:
        if not mutant.file or mutant.change == m.NO_FILE:
            return True
        folder = self.reads[leaf].files[mutant.file].folders[0]
        return self._mutant_files.mutate(folder, mutant) is not None

    def _watch(self, leaves: Iterable[str]) -> None:
        watcher = Watcher()
        watched, share = self._real, False
        for leaf in leaves:
            # Alone, a leaf shows exactly what it reads. Only slow ones must share their work.
            if not share:
                watched = Altered(self._real, self._mutant_files, Mutant(""), watcher)
            reads = watcher.reads = Reads()
            start = time.process_time()
            if grade(self.task.leaves[leaf], watched).score != self._score(leaf):
                # Being watched upset the check, so it may read more than it was seen to.
                for file in reads.files.values():
                    file.keys.clear()
            for earlier in self.reads.values() if share else ():
                reads.inherit(earlier)
            share = share or time.process_time() - start > _SLOW_SECONDS
            self.reads[leaf] = reads
        for reads in self.reads.values():
            for name, file in list(reads.files.items()):
                file.folders = [folder for folder in file.folders if folder.exists(name)]
                if not file.folders:
                    del reads.files[name]

    def _confirm_writers(self) -> None:
        """Where merely saving a file again changes a grade, mutate it as text, in place."""
        pairs = [(file, leaf) for leaf in self.reads for file in self.files(leaf)]
        for file, leaf in sorted(pairs, key=lambda pair: pair[0][:3]):
            control = file.to(m.REWRITTEN)
            if file.form != "text" and self.trial(leaf, control) and not self.passes(leaf, control):
                self.reads[leaf].files[file.file].forms.add("text")
        self.trials.clear()
        self.spent.clear()
