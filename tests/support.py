"""What the tests share. Each test runs in an empty folder of its own."""

import io
import json
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pyarrow.parquet as pq

ROOT = Path(__file__).parent.parent
ORDERS_RULES = ROOT / "rules" / "orders.yaml"
ANY_REJECTS = [{"metric": "rejected", "max": "100%"}]
DQMAP = [sys.executable, "-m", "dqmap"]


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def cli(*arguments, status=0, **options):
    """Runs the command, which must end with `status` and no traceback."""
    done = subprocess.run([*DQMAP, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
    done.output = done.stdout + done.stderr
    assert (done.returncode, "Traceback" in done.output) == (status, False), done.output
    return done


def cli_json(*arguments, **options):
    [line] = cli(*arguments, "--json", **options).stdout.splitlines()
    return json.loads(line)


def parts(folder="out"):
    return sorted(Path(folder).glob("part-*"))


def rows(folder="out"):
    return [row for part in parts(folder) for row in pq.read_table(part).to_pylist()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.002)


def zipped(members):
    """The same bytes every time."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
