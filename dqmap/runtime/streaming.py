"""Any program as a line mapper, as in Hadoop Streaming."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import text_bytes
from dqmap.errors import RunError
from dqmap.formats.records import MAX_RECORD
from dqmap.mapper import BatchMapper, Context
from dqmap.runtime.attempt import AttemptError

_COUNTER = re.compile(rb"reporter:counter:(?:[^,]*,)?(.+),\s*([+-]?\d+)\s*")
_READ_BYTES = 1 << 20


class CommandMapper(BatchMapper):
    """Lines go to the program's standard input, and each line that it prints is a row."""

    def __init__(self, arguments: Sequence[str], folder: Path, is_keyed: bool) -> None:
        self.arguments, self.folder, self.is_keyed = arguments, folder, is_keyed
        # Threads only move bytes. Whatever touches the Context comes through here, to the task's own thread.
        self.events: Queue[tuple[str, Any]] = Queue(8)
        self.last_words = b""

    def run(self, ctx: Context) -> None:
        settings = {re.sub(r"\W", "_", name): value for name, value in ctx.config.items()}
        files = {"DQMAP_CACHE_" + re.sub(r"\W", "_", name): path for name, path in ctx.cache.items()}
        process = subprocess.Popen(
            self.arguments,
            cwd=self.folder if self.folder.is_dir() else None,
            env={**os.environ, **settings, **files, "mapreduce_map_input_file": ctx.split.file},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        try:
            self._exchange(process, ctx)
        finally:
            process.kill()

    def _exchange(self, process: "subprocess.Popen[bytes]", ctx: Context) -> None:
        assert process.stdin
        self.events.put(("fed", None))
        for kind, stream in (("rows", process.stdout), ("log", process.stderr)):
            Thread(target=self._drain, args=(kind, stream), daemon=True).start()
        open_streams, batches = 2, ctx.batches()
        while open_streams:
            kind, data = self.events.get()
            if kind == "fed":
                batch = next(batches, None)
                lines = None if batch is None else text_bytes(pc.binary_join_element_wise(batch["value"], "", "\n"))
                Thread(target=self._feed, args=(process.stdin, lines), daemon=True).start()
            elif not data:
                open_streams -= 1
            else:
                (self._write if kind == "rows" else self._report)(data, ctx)
                ctx.progress()
        if status := process.wait():
            said = self.last_words.decode(errors="replace").rstrip()
            raise AttemptError(f"the command {self.arguments[0]} exited with status {status}\n{said}".rstrip())

    def _feed(self, stdin: IO[bytes], lines: Any) -> None:
        with suppress(BrokenPipeError):  # a program such as `head` may stop reading; its exit status decides
            if lines is None:
                stdin.close()
                return
            stdin.write(lines.tobytes())
            self.events.put(("fed", None))

    def _drain(self, kind: str, stream: Any) -> None:
        """Passes on whole lines, and then nothing to mark the end."""
        rest = b""
        while data := stream.read1(_READ_BYTES):
            lines, end, rest = (rest + data).rpartition(b"\n")
            if end or len(rest) > MAX_RECORD:
                self.events.put((kind, lines + end if end else rest))
        for last in (rest + b"\n", b"") if rest else (b"",):
            self.events.put((kind, last))

    def _write(self, data: bytes, ctx: Context) -> None:
        if not data.endswith(b"\n"):
            raise RunError(f"the command printed a line longer than the limit of {MAX_RECORD >> 20} MiB")
        try:
            text = pa.array([data.replace(b"\r\n", b"\n")[:-1]], pa.binary()).cast(pa.string())
        except pa.ArrowInvalid:
            raise RunError("the command printed text that is not UTF-8") from None
        lines = pc.split_pattern(text, "\n").flatten()
        if not self.is_keyed:
            return ctx.write(pa.record_batch({"value": lines}))
        for line in lines.to_pylist():
            key, _, value = line.partition("\t")
            ctx.write(value, key=key)
        return None

    def _report(self, data: bytes, ctx: Context) -> None:
        for line in data.splitlines(keepends=True):
            if counter := _COUNTER.fullmatch(line):
                ctx.count(counter[1].decode(errors="replace"), int(counter[2]))
            else:
                sys.stderr.buffer.write(line)
                self.last_words = (self.last_words + line)[-2000:]
