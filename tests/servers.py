"""Real servers on loopback, for the tests and benchmarks that need them."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from pyarrow import fs
from support import wait_for

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret/key"


def require(program):
    if not (path := shutil.which(program)):
        message = f"needs `{program}` on PATH; .ci/run installs it"
        pytest.fail(message) if os.environ.get("DQMAP_REQUIRE_SERVERS") else pytest.skip(message)
    return path


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def s3_server(folder):
    """SeaweedFS with an empty bucket `lake`. Gives its port."""
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = (
        "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none -volume.max=50 "
        "-master.volumeSizeLimitMB=64 -volume.preStopSeconds=0 -s3 -s3.port.iceberg=0 -s3.config=s3.json"
    )
    command = [require("weed"), "server", *options.split(), *(f"-{name}={port}" for name, port in ports.items())]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            wait_for(lambda: server.poll() is not None or _made_bucket(ports["s3.port"]), 90)
            assert server.poll() is None, (folder / "log").read_text()[-2000:]
            yield ports["s3.port"]
        finally:
            server.send_signal(signal.SIGKILL)


def _made_bucket(port):
    try:
        socket.create_connection(("127.0.0.1", port), 1).close()
        store = fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{port}",
            allow_bucket_creation=True,
        )
        store.create_dir("lake")
        store.open_output_stream("lake/ready").close()
    except OSError:
        return False
    return True


def dask_cluster(folder):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=str(folder),
        silence_logs=50,
    )
