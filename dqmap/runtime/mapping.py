"""The map phase: every split read exactly once, from where its neighbour ended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from dqmap.counters import FOOTER, Tally
from dqmap.mapper import Split
from dqmap.runtime.driver import Driver, OutOfAttempts
from dqmap.runtime.job import Settings
from dqmap.runtime.quarantine import Example
from dqmap.runtime.resume import Checkpoints
from dqmap.runtime.task import MapTask, TaskResult


@dataclass(frozen=True)
class Mapped:
    """A split's winning attempt."""

    task: MapTask
    result: TaskResult
    lines_before: int

    @property
    def split(self) -> Split:
        return self.task.split

    @property
    def examples(self) -> list[Example]:
        return [replace(example, line=example.line + self.lines_before) for example in self.result.examples]


class MapPhase:
    def __init__(self, tasks: Sequence[MapTask], driver: Driver, settings: Settings, checkpoints: Checkpoints) -> None:
        self.driver, self.settings, self.checkpoints = driver, settings, checkpoints
        self.tasks = {task.name: task for task in tasks}
        self.results: dict[str, TaskResult | OutOfAttempts] = dict(checkpoints.load())
        self.driver.figures["resumed_tasks"] = len(self.results)
        self.mapped: list[Mapped] = []  # of the readable files, in input order
        self.unreadable: dict[str, str] = {}  # the cause, by file

    def run(self, again: Sequence[MapTask] = ()) -> None:
        """Runs what has yet to run. Tasks in `again` replace those of the same name."""
        to_run = again or self._survey()
        while to_run:
            self._run(to_run)
            to_run = self._survey()

    def _run(self, tasks: Sequence[MapTask]) -> None:
        for task in tasks:
            self.tasks[task.name] = task
            self.results.pop(task.name, None)
        total = sum(task.split.length for task in self.tasks.values())
        done = sum(self.tasks[name].split.length for name in self.results)

        def on_result(name: str, result: TaskResult) -> None:
            nonlocal done
            done += self.tasks[name].split.length
            if not self.tasks[name].duplicates:
                self.checkpoints.save(name, result)

        def on_tick(under_way: int) -> None:
            if self.settings.progress:
                self.settings.progress(done + under_way, total)

        self.results |= self.driver.run({task.name: task for task in tasks}, on_result, on_tick)

    def _survey(self) -> list[MapTask]:
        """The tasks that have not run, or that guessed their start wrongly. A fault counts once its start is sure."""
        self.mapped, self.unreadable, to_run = [], {}, list[MapTask]()
        for file, tasks in groupby(self.tasks.values(), lambda task: task.split.file):
            mapped: list[Mapped] = []
            ended: int | None = 0  # None where it is not known yet
            lines, cause, is_sure = 0, None, True
            for task in tasks:
                result = self.results.get(task.name)
                begin = None if ended is None else min(ended, task.split.end)
                began = result and (result.progress if isinstance(result, OutOfAttempts) else result.cursor).began
                if result is None or (began is not None and begin is not None and began != begin):
                    to_run.append(replace(task, begin=begin) if result else task)
                    ended, is_sure = None, False
                elif isinstance(result, OutOfAttempts):
                    if not to_run:
                        raise result.error(task.description, lines)
                    ended, is_sure = None, False
                elif result.unreadable and is_sure:
                    cause = result.unreadable
                    break
                else:
                    mapped.append(Mapped(task, result, lines))
                    lines += result.cursor.lines
                    if not result.unreadable and (ended is not None or began != task.split.end):
                        ended = max(ended or 0, result.cursor.ended)
            if cause := cause or (_footer_fault(mapped) if is_sure else None):
                self.unreadable[file] = cause
            else:
                self.mapped += mapped
        return to_run


def _footer_fault(file: Sequence[Mapped]) -> str | None:
    if not file[0].task.source.has_footer:
        return None
    tally = Tally.of(mapped.result.tally for mapped in file)
    if not tally.counters[FOOTER]:
        return "its last line does not match `footer`; was it cut short?"
    for mapped in file:
        if (stated := mapped.result.cursor.footer_rows) not in (None, tally.rows):
            return f"its footer says {stated:,} rows, but it holds {tally.rows:,}"
    return None
