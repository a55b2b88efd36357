"""Cleans a run's quarantine again. Each replay takes the quarantine over, so no record can be appended twice."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dqmap.errors import UsageError
from dqmap.formats.columns import Request
from dqmap.formats.files import Address, InputFile
from dqmap.formats.hive import with_folder_columns
from dqmap.formats.source import Source
from dqmap.gates import Gate
from dqmap.jobs.clean import plan_rules
from dqmap.jobs.flow import run_job
from dqmap.jobs.pending import parts_of, recover
from dqmap.jobs.rejects import RejectsSource
from dqmap.jobs.result import Result
from dqmap.pipeline.runs import Record, find, work_folders
from dqmap.rules.compiled import Rules, RulesSource
from dqmap.runtime import quarantine
from dqmap.runtime.commit import target_for
from dqmap.runtime.job import Settings
from dqmap.runtime.workspace import WorkFolder, record_path
from dqmap.storage import Location


def replay_run(
    run: str, rules: RulesSource, output: Address | None, settings: Settings, reports: Sequence[Location]
) -> Result:
    work, record = find(work_folders(settings.work_dir), run, _has_rejects, lambda record: "replay" in record)
    if record.get("kind") not in ("clean", "replay"):
        raise UsageError(f"run {record['run_id']} is not a `clean`, so it cannot be replayed")
    if "replay" not in record and "replay_of" not in record:
        raise UsageError(
            f"run {record['run_id']} published nothing, so there is nothing to add to; clean its files again"
        )
    if not output and "://" in record["place"]:
        raise UsageError(f"an output's login and endpoint are never stored; name {record['place']} with -o")
    out = Location.of(output or work.locate(record["place"]))
    with work.locked(work.key(["replay", record["place"]]), f"another replay is writing {out}; wait for it to end"):
        recover(work, out)
        holder = _holder(work, record["run_id"])
        stored, origin = holder["replay"], holder.get("origin") or holder["run_id"]
        if not parts_of(target_for(out, "append"), origin):
            raise UsageError(
                f"{out} no longer holds the rows of run {origin}, so its rejects may be in it already; "
                "if that output has moved, name it with -o"
            )
        if rules is None and not stored["rules"]:
            raise UsageError(f"the rules of run {origin} were not in a file; name some with -r")
        settings = replace(
            settings, work_dir=settings.work_dir or work.location.name, params={**stored["params"], **settings.params}
        )
        compiled = Rules.load(work.locate(stored["rules"]) if rules is None else rules, settings.params)
        parts = work.quarantine(holder["run_id"], holder["quarantine_parts"])

        def open_rejects(file: InputFile, request: Request) -> Source:
            entry = stored["files"][file.name]
            reader = partial(RejectsSource, layout=entry["layout"], parts=[parts[place] for place in entry["parts"]])
            return with_folder_columns(reader, file, request)

        plan = replace(
            plan_rules((), compiled, output=out, mode="append", format=stored["format"], reports=reports),
            files=[_as_input(name, entry, parts) for name, entry in stored["files"].items()],
            open=open_rejects,
            # The rules' gates speak of whole files, and these records are only the worst of some.
            gates=[Gate(metric=("rejected",), max="100%")],
            allow_empty=True,
            kind="replay",
            name=f"{holder['job'].removesuffix(' (replay)')} (replay)",
            record={"replay_of": holder["run_id"], "origin": origin, "pipeline": holder.get("pipeline")},
            changes=lambda run_id, files: {
                record_path(holder["run_id"]): holder | {"replayed_by": run_id, "quarantine_parts": 0},
                f"runs/{holder['run_id']}/quarantine": None,
            },
        )
        return run_job(replace(plan, job=replace(plan.job, statistics=())), settings)


def _has_rejects(record: Record) -> bool:
    return "replay" in record and bool(record["quarantine_parts"])


def _holder(work: WorkFolder, run_id: str) -> Record:
    """The run that has this one's rejects now. A replay counts only if the run before it says so."""
    record = work.load(record_path(run_id))
    while "replay_of" in record and (earlier := work.load(record_path(record["replay_of"]))):
        record = earlier
    while "replayed_by" in record:
        record = work.load(record_path(record["replayed_by"]))
    if "replay" not in record:
        raise UsageError(f"the rejects of run {run_id} have been pruned")
    if record["quarantine_version"] > quarantine.FORMAT_VERSION:
        raise UsageError(f"the quarantine of run {run_id} was written by a later dqmap; upgrade this one")
    return record


def _as_input(name: str, entry: Record, parts: Sequence[Location]) -> InputFile:
    if not entry["layout"]:
        raise UsageError(f"{name} was not a file, so its rejects cannot be replayed; clean them as a table")
    if not (first := parts[entry["parts"][0]]).exists():
        raise UsageError(f"{first} is gone, so the rejects of {name} cannot be replayed")
    return InputFile.of(replace(first, name=name), first.info())
