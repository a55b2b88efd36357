"""`unique` across appends: the rows already in OUT claim their keys first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dqmap.errors import RunError, UnreadableFile
from dqmap.formats.files import InputFile
from dqmap.formats.readers import open_source
from dqmap.formats.source import Source
from dqmap.jobs.plan import Plan
from dqmap.runtime.job import Job
from dqmap.runtime.shuffle import partitions_for
from dqmap.storage import Location


def with_earlier_keys(
    plan: Plan, job: Job, sources: Sequence[Source], kept: Mapping[str, Location]
) -> list[tuple[Job, Sequence[Source]]]:
    """What to map. `job` comes last."""
    if not (plan.earlier_keys and kept and sources):
        return [(job, sources)]
    mapper, request = plan.earlier_keys()
    parts = []
    for file in (InputFile.of(part, part.info()) for part in kept.values()):
        try:
            parts += [open_source(file, request)] if file.size else []
        except UnreadableFile as error:
            refuse_unreadable(kept, {file.name: str(error)})
    job = replace(job, partitions=partitions_for([source.file for source in (*parts, *sources)]))
    return [
        (Job(mapper=mapper, quarantines=False, scratch=job.scratch, partitions=job.partitions), parts),
        (job, sources),
    ]


def refuse_unreadable(kept: Mapping[str, Location], unreadable: Mapping[str, str]) -> None:
    for part in kept.values():
        if part.name in unreadable:
            raise RunError(f"`unique` needs the rows already published, but {part}: {unreadable[part.name]}")
