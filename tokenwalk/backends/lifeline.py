"""Ending a worker process with its driver. This imports little, so that it takes hold as the worker starts."""

import os
import shutil
import signal
import threading
from multiprocessing.connection import Connection, wait


def follow_driver(lifeline: Connection, scratch: str) -> None:
    """Exit when the driver's end of the pipe closes, as it does even on `kill -9`."""

    def watch() -> None:
        wait([lifeline])
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    # Ctrl-C reaches the whole process group, and is the driver's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
