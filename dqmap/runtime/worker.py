"""The inside of a worker process."""

import faulthandler
import logging
import os
import pickle
import shutil
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from dqmap.errors import DqmapError
from dqmap.runtime.attempt import AttemptError
from dqmap.startup import reuse_memory
from dqmap.usercode import describe_exception

_IDLE_SECONDS = 300  # on a cluster, nobody comes back for the workers of a driver that was killed


def serve(descriptor: int) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    reuse_memory()
    os.set_inheritable(descriptor, False)
    pipe, folder = Connection(descriptor), os.environ["TMPDIR"]
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    threading.Thread(target=_follow_parent, args=(os.getppid(), folder), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while pipe.poll(_IDLE_SECONDS):
            pipe.send(_outcome(pipe.recv_bytes(), pipe))
    _leave(folder)


def _outcome(message: bytes, pipe: Connection) -> tuple[str, object]:
    try:
        task, attempt = pickle.loads(message)
        attempt.on_beat = pipe.send
        attempt.beat()
        return "result", task(attempt)
    except (DqmapError, OSError) as error:
        print(error)
        return "error", error
    except Exception as error:
        print(description := describe_exception(error))
        return "error", AttemptError(description)


def _follow_parent(parent: int, folder: str) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    _leave(folder)


def _leave(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
