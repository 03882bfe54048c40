"""Choose the mutants for each leaf, and grade them in order of what they can teach."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_sciscore.audit import mutants as m
from pytest_sciscore.audit.altered import Altered, MutantFiles, Reads, Watcher
from pytest_sciscore.audit.mutants import Document, Form, Mutant, Values, are_whole, is_calls
from pytest_sciscore.audit.subjects import Subject, grade
from pytest_sciscore.programs.program import Program
from pytest_sciscore.programs.task_runner import TaskRunner
from pytest_sciscore.results.model import LeafResult

# A leaf that nothing has failed yet gets this many times its budget.
_PATIENCE = 10
# With more fields than this, changing them all at once is the quick way to see a leaf fail.
_MANY = 8
_PARSED = ("table", "json", "array")
_OF_FIELDS = (m.ZEROS, m.CONSTANT, m.NAN, m.SCALED, m.SIGN, m.MISALIGNED, m.OTHER_TEXT, m.NO_FIELD)
_ORDER = (
    *m.HARMLESS,
    *m.LOSSES,
    m.ALL_SCALED,
    *_OF_FIELDS,
    *(m.OUTSIDE, m.DROPPED, m.REPEATED, m.WORDS, m.CRASH, m.SAME_ALWAYS, m.CHANGING),
)


class Sweep:
    """Each leaf sees the harmless mutants, then the wrong ones until its time is spent."""

    def __init__(self, grader: MutantGrader, seconds: float) -> None:
        self.grader = grader
        self.wrong: dict[str, list[Mutant]] = defaultdict(list)
        """The wrong mutants that each leaf was shown."""
        self.skipped: dict[str, list[Mutant]] = defaultdict(list)
        self._seconds = seconds
        self._proven: set[str] = set()
        plan = [(mutant, leaf) for leaf in grader.reads for mutant in self._plan(leaf)]
        self._show([pair for pair in plan if pair[0].change in m.HARMLESS])
        grader.spent.clear()
        self._show([pair for pair in plan if pair[0].change not in m.HARMLESS])
        # Before saying that a leaf cannot fail, stop trusting what it was seen to read.
        for leaf in [leaf for leaf in grader.reads if not self.can_fail(leaf)]:
            seen = {*grader.trials[leaf], *self.skipped[leaf]}
            self._show([(one, leaf) for one in self._plan(leaf, every=True) if one not in seen])

    def can_fail(self, leaf: str) -> bool:
        """If the leaf reads values, a wrong one must fail it, and not just a lost file."""
        return leaf in self._proven

    def caught(self, leaf: str) -> list[Mutant]:
        return [mutant for mutant in self.wrong[leaf] if self.grader.fails(leaf, mutant)]

    def survivors(self) -> list[str]:
        """The wrong mutants that lose no marks on any leaf, as a line for each place."""
        grader = self.grader
        shown = [(mutant, leaf) for leaf, some in self.wrong.items() for mutant in some]
        shown = [pair for pair in shown if self._could_survive(*pair)]
        parsed = {mutant.file for mutant, _ in shown if mutant.form in _PARSED}
        out = {str(mutant) for mutant, leaf in shown if not grader.passes(leaf, mutant)}
        out.update(str(mutant) for some in self.skipped.values() for mutant in some)
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for mutant, _ in shown:
            if str(mutant) in out or (mutant.form == "text" and mutant.file in parsed):
                continue
            readers = [leaf for leaf in grader.reads if self._reads_otherwise(leaf, mutant)]
            if all(self._has_time(leaf) and grader.passes(leaf, mutant) for leaf in readers):
                found[mutant.place or "the run"][mutant.change] = None
        return [f"{place}: {', '.join(changes)}" for place, changes in found.items()]

    def unread(self, others: MutantGrader) -> list[str]:
        """The fields that no leaf reads, of files whose other fields are read."""
        read, every = set[str](), dict[str, None]()
        for grader in (self.grader, others):
            files = [(leaf, file) for leaf in grader.reads for file in grader.files(leaf)]
            listed = set()
            for leaf, file in (pair for pair in files if pair[1].form in ("table", "json")):
                read.update(file._replace(field=x).place for x in grader.fields(leaf, file.file))
                if file not in listed:
                    listed.add(file)
                    fields = grader.document(leaf, file.file).fields
                    every |= {
                        file._replace(field=x).place: None for x in fields if x != "constants"
                    }
        return [place for place in every if place not in read]

    def _could_survive(self, mutant: Mutant, leaf: str) -> bool:
        """Changed code is not run again, and few tasks forbid outputs that vary."""
        grader = self.grader
        measured = (
            grader.trials[leaf][mutant].measurements,
            grader.subject.results[leaf].measurements,
        )
        if mutant.change == m.OUTSIDE and measured[0] == measured[1]:
            return False  # The tolerance was another field's.
        if mutant.file and grader.task.spec.runs:
            handed_in = grader.reads[leaf].files[mutant.file].folders[0].root in grader.subject.code
            return mutant.change != m.CHANGING and (mutant.form in _PARSED or not handed_in)
        return True

    def _reads_otherwise(self, leaf: str, mutant: Mutant) -> bool:
        reads = self.grader.reads[leaf].files.get(mutant.file)
        return reads is not None and reads.form not in (mutant.form, "opaque")

    def _has_time(self, leaf: str) -> bool:
        return self.grader.spent[leaf] < self._seconds * (1 if self.can_fail(leaf) else _PATIENCE)

    def _show(self, pairs: list[tuple[Mutant, str]]) -> None:
        leaves: dict[Mutant, list[str]] = defaultdict(list)
        for mutant, leaf in pairs:
            leaves[mutant].append(leaf)
        for mutant in sorted(leaves, key=lambda mutant: _ORDER.index(mutant.change)):
            for leaf in leaves[mutant]:
                if mutant.change in m.HARMLESS:
                    self.grader.trial(leaf, mutant)
                elif not self._has_time(leaf):
                    self.skipped[leaf].append(mutant)
                elif self.grader.trial(leaf, mutant):
                    self.wrong[leaf].append(mutant)
                    if self.grader.fails(leaf, mutant) and self._is_proof(leaf, mutant):
                        self._proven.add(leaf)

    def _is_proof(self, leaf: str, mutant: Mutant) -> bool:
        if not self.grader.reads[leaf].looks_inside:
            return True
        if mutant.change != m.NO_FIELD:
            return mutant.change not in m.LOSSES
        # The readers refuse a missing column, array or call before the check can say anything.
        document, field = self.grader.document(leaf, mutant.file), mutant.field or ""
        if document.contents.form == "json":
            return not is_calls(mutant.file) or document.contents.keys(field)[-1] != "value"
        return field not in self.grader.fields(leaf, mutant.file)

    def _plan(self, leaf: str, every: bool = False) -> Iterator[Mutant]:
        grader, reads = self.grader, self.grader.reads[leaf]
        if reads.runs:
            yield from (Mutant(m.CRASH), Mutant(m.OVERRUN))
        if reads.reruns:
            yield Mutant(m.SAME_ALWAYS)
        for file in grader.files(leaf):
            yield Mutant(m.EMPTY, file.file)
            if file.file != m.STDOUT:
                yield Mutant(m.NO_FILE, file.file)
            document = grader.document(leaf, file.file)
            if not document.fields:
                continue
            yield from map(file.to, (m.LAST_DIGIT, m.RESUMMED, m.EXACT_ZERO, m.DROPPED, m.REPEATED))
            if file.form == "table":
                yield from map(file.to, (m.SHUFFLED, m.NO_ROWS))
            if reads.reruns:
                yield file.to(m.CHANGING)
            used = grader.fields(leaf, file.file)
            if len(used) > _MANY:
                yield file.to(m.ALL_SCALED)
            for name in document.fields:
                field = file._replace(field=name)
                if every or name in used:
                    yield from map(field.to, _OF_FIELDS + (m.WORDS,) * (file.form == "json"))
                    yield from self._just_outside(leaf, field)
                elif not used:
                    yield field.to(m.NO_FIELD)

    def _just_outside(self, leaf: str, field: Mutant) -> Iterator[Mutant]:
        """For the field that holds a measured value, or any if the measurement names none."""
        values = self.grader.document(leaf, field.file).fields[field.field or ""]
        if values.dtype == object:
            return
        for one in self.grader.subject.results[leaf].measurements:
            if one.tolerance is None or one.error is None:
                continue
            if one.got is None or (one.want is not None and (values == one.got).any()):
                step = 1.01 * abs(one.tolerance) + one.error + 1e-12 * abs(one.got or 0)
                if are_whole(values) and not one.tolerance:
                    step = math.floor(step) + 1
                yield field.to(m.OUTSIDE, step)
                return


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
