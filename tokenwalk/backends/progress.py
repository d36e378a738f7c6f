"""Showing how far a run has come, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from tokenwalk.backends.ledger import Ledger

_FIRST_LINE_SECONDS = 30.0
_MOST_SECONDS_BETWEEN_LINES = 600.0


@contextmanager
def shown(ledger: Ledger, progress: bool | None) -> Iterator[Callable[[], None]]:
    """Gives the function that updates the display. None means a bar for a person, and a few lines for a log."""
    console = Console(stderr=True)
    if progress is None and not (console.is_terminal or console.is_jupyter):
        yield _Lines(ledger).update
        return
    if progress is False:
        yield lambda: None
        return
    # A notebook redraws a line as a terminal does, where Rich's own display for it would need ipywidgets.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task("Compiling", total=ledger.steps_in_all, completed=ledger.steps_done)
        resumed = ledger.steps_done
        yield lambda: bar.update(
            task, completed=ledger.steps_done, description="Simulating" if ledger.steps_done > resumed else None
        )


class _Lines:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._resumed = ledger, ledger.steps_done
        self._began, self._due = time.perf_counter(), _FIRST_LINE_SECONDS

    def update(self) -> None:
        if (elapsed := time.perf_counter() - self._began) < self._due:
            return
        self._due = elapsed + min(elapsed, _MOST_SECONDS_BETWEEN_LINES)
        done, total = self._ledger.steps_done, self._ledger.steps_in_all
        outlook = (
            f"about {timedelta(seconds=round(elapsed * (total - done) / (done - self._resumed)))} to go"
            if done > self._resumed
            else "waiting for the workers"
        )
        print(f"Simulated {100 * done // total}% in {timedelta(seconds=round(elapsed))}; {outlook}.", file=sys.stderr)
