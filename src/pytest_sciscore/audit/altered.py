"""A solution as checks would see it, had it written something else. Nothing is run again."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from pytest_sciscore.artifacts import Folder
from pytest_sciscore.audit import mutants as m
from pytest_sciscore.audit.mutants import Document, Form, Mutant
from pytest_sciscore.audit.reads import WatchedFile, WatchedMemory, Watcher
from pytest_sciscore.programs.files import Layers
from pytest_sciscore.programs.program import Fault, Program, Run
from pytest_sciscore.programs.task_runner import Conditions
from pytest_sciscore.running import Cause, Ending, Outcome


class MutantFiles:
    """Parses each file once, and holds the changed copies of one mutant at a time."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._documents: dict[tuple[Path, str, Form], Document] = {}
        self._mutated: dict[tuple[Path, Mutant], bytes | None] = {}
        self._drafts: list[tempfile.TemporaryDirectory[str]] = []

    def document(self, folder: Folder, name: str, form: Form) -> Document:
        key = folder.root, name, form
        if key not in self._documents:
            self._documents[key] = Document(folder, name, form)
        return self._documents[key]

    def mutate(self, folder: Folder, mutant: Mutant) -> bytes | None:
        key = folder.root, mutant
        if key not in self._mutated:
            self._mutated[key] = mutant.apply(self.document(folder, mutant.file, mutant.form))
        return self._mutated[key]

    def draft(self, name: str = "", data: bytes = b"") -> Path:
        """A new folder: empty, or with one file."""
        self._drafts.append(tempfile.TemporaryDirectory(dir=self._scratch))
        folder = Path(self._drafts[-1].name)
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder

    def clear(self) -> None:
        self._mutated.clear()
        while self._drafts:
            self._drafts.pop().cleanup()


class Altered(Program):
    """Every copy of the mutant's file is changed alike, as a program with that flaw would."""

    def __init__(
        self,
        real: Program,
        mutant_files: MutantFiles,
        mutant: Mutant,
        watcher: Watcher | None = None,
        usual: Program | None = None,
    ) -> None:
        self.mutant_files, self.watcher = mutant_files, watcher
        self._real, self._usual, self._asked = real, usual or real, mutant
        spared = mutant.change == m.CHANGING and not real.conditions.repeat
        self.mutant = Mutant("") if spared else mutant
        super().__init__(real.task_runner, real.code, conditions=real.conditions)
        if watcher:
            self.remembered = WatchedMemory(watcher)

    def run(self, name: str) -> Run:
        if self.watcher:
            self.watcher.reads.runs = True
            self.watcher.reads.reruns |= self._real is not self._usual
        return super().run(name)

    def under(self, conditions: Conditions) -> Program:
        if conditions not in self.variants:
            real = self._real.under(conditions)
            self.variants[conditions] = Altered(
                real, self.mutant_files, self._asked, self.watcher, self._usual
            )
        return self.variants[conditions]

    def outcome(self, name: str) -> Outcome:
        run = (self._usual if self.mutant.change == m.SAME_ALWAYS else self._real).run(name)
        if self.mutant.change == m.CRASH:
            return replace(run.outcome, cause=Cause(Ending.EXIT, 1), exit_code=1)
        if self.mutant.change == m.OVERRUN:
            return replace(
                run.outcome,
                folder=self.mutant_files.draft(),
                cause=Cause(Ending.BREACH, limit="seconds", allowed=run.limits.seconds),
                seconds=2 * run.limits.seconds,
                cpu_seconds=2 * run.limits.seconds,
            )
        return run.outcome

    def files(self, folders: Sequence[Path], fault: Fault) -> Layers:
        # The real program's own, where it has them, since they are parsed already.
        runs = (*self._usual.runs.values(), *self._real.runs.values())
        known: dict[tuple[Path, ...], Layers] = {(run.outcome.folder,): run.written for run in runs}
        known[self._real.code] = self._real.submitted
        return _View(known.get(tuple(folders)) or super().files(folders, fault), self, fault)

    def printed(self, outcome: Outcome) -> str:
        """To a mutant, what was printed is one more file."""
        if not self.watcher and self.mutant.file != m.STDOUT:
            return outcome.stdout
        folder = Folder(self.scratch.stage({m.STDOUT: outcome.stdout.encode(errors="replace")}))
        if self.watcher:
            self.watcher.note(folder, m.STDOUT, "text")
            return outcome.stdout
        data = self.mutant_files.mutate(folder, self.mutant)
        return outcome.stdout if data is None else data.decode(errors="replace")


class _View(Layers):
    def __init__(self, real: Layers, owner: Altered, fault: Fault) -> None:
        self._real, self._owner, self._blame = real, owner, fault
        self._changed: Folder | None = None

    def holds(self, name: str) -> bool:
        return self._real.holds(name) and not self._is_gone(name)

    def names(self, pattern: str = "**/*") -> list[str]:
        return [name for name in self._real.names(pattern) if not self._is_gone(name)]

    def _is_gone(self, name: str) -> bool:
        return self._owner.mutant[:2] == (m.NO_FILE, os.path.normpath(name))

    def _folder(self, name: str) -> Folder:
        owner, folder, name = self._owner, self._real._folder(name), os.path.normpath(name)
        if name.startswith((os.sep, os.pardir + os.sep)):
            return folder  # A changed copy under this name would land outside its own folder.
        if owner.watcher:
            return WatchedFile(folder, name, owner.watcher)
        if name != owner.mutant.file or not folder.exists(name):
            return folder
        if self._changed is None:
            self._changed = self._change(folder, name)
        return self._changed

    def _change(self, folder: Folder, name: str) -> Folder:
        mutant, mutant_files = self._owner.mutant, self._owner.mutant_files
        if mutant.change == m.NO_FILE:
            return Folder(mutant_files.draft(), fault=self._blame)
        data = mutant_files.mutate(folder, mutant)
        return folder if data is None else Folder(mutant_files.draft(name, data), fault=self._blame)
