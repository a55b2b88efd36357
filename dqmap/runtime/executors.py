"""Chooses where a job's attempts run."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from dqmap.runtime.attempt import Executor, Threads
from dqmap.runtime.job import Job, Settings
from dqmap.runtime.task import MapTask
from dqmap.storage import Location

# Tiny splits are mostly Python, which threads cannot share out; so many of them repay starting processes.
_MANY_TASKS, _TINY_BYTES = 1000, 1 << 20


@contextmanager
def executor_for(job: Job, tasks: Sequence[MapTask], settings: Settings, logs: Location | None) -> Iterator[Executor]:
    """`logs` is the folder for what users' code prints."""
    slots = settings.worker_count
    has_tiny_tasks = slots > 1 and sum(task.split.length < _TINY_BYTES for task in tasks) >= _MANY_TASKS
    if not (settings.cluster or job.runs_user_code or has_tiny_tasks):
        with closing(Threads(slots)) as threads:
            yield threads
        return

    from dqmap.runtime.cluster import Cluster
    from dqmap.runtime.processes import Processes, Supervision

    supervision = Supervision(settings.task_timeout, logs, quotes_logs=not job.sensitive)
    if settings.cluster:
        cluster = Cluster(
            settings.cluster, settings.workers, supervision if job.runs_user_code else None, settings.task_timeout
        )
        with closing(cluster):
            cluster.check_reach([task.source.file for task in tasks], job.scratch)
            yield cluster
    else:
        with closing(Processes(slots, supervision)) as processes:
            yield processes
