"""The life of a worker process on this machine."""

import os
import shutil
import signal
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path


def serve(tasks: Connection, lifeline: Connection, file: Path) -> None:
    """Answer each task with its reply or its error, until the driver's end of `lifeline` closes, as on `kill -9`."""

    def follow_driver() -> None:
        wait([lifeline])
        shutil.rmtree(file.parent, ignore_errors=True)
        os._exit(0)

    # Ctrl-C reaches the whole process group, and is the driver's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    (follower := threading.Thread(target=follow_driver, daemon=True)).start()

    # These take a second, for which the two lines above must not wait.
    import joblib

    from tokenwalk.backends.parcel import perform

    with suppress(EOFError, OSError):
        parcel = joblib.load(file, mmap_mode="r")
        while task := tasks.recv():
            try:
                answer: object = perform(parcel, task)
            except Exception as error:
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
                answer = error
            tasks.send(answer)
    tasks.close()
    follower.join()
