"""Progress with time left, for terminals and for logs.

A clock drives it, so a step that cannot count its work, such as a build, still shows life.
"""

import os
import sys
import threading
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

_FIRST_SIGN_S, _LOG_INTERVAL_S, _REDRAW_S = 1.7, 10, 0.2


class ProgressDisplay:
    def __init__(self, silent_for_s: float = 0, *, waits_for_user: bool = False) -> None:
        # Standard error itself is closed off while TensorFlow loads and converts.
        self._file = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace")
        self._console = Console(file=self._file, markup=False, highlight=False)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._tasks: dict[str, bars.TaskID] = {}
        self._uncounted = self._bars.add_task("Working", total=None, visible=False)
        self._waits_for_user, self._ended = waits_for_user, threading.Event()
        self._clock = threading.Thread(
            target=self._keep_showing, args=(_FIRST_SIGN_S - silent_for_s,), daemon=True
        )

    def __enter__(self) -> "ProgressDisplay":
        self._bars.start()
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._clock.join()
        if self._console.is_terminal:
            self._bars.stop()
        self._file.close()

    def update(self, task: str, done: float, total: float) -> None:
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(task, completed=int(done))
        self._bars.update(self._tasks[task], completed=done, total=total, visible=done < total)

    def _keep_showing(self, pause_s: float) -> None:
        while not self._ended.wait(pause_s):
            running = [task for task in self._bars.tasks if task.total and task.visible]
            uncounted = not (running or self._waits_for_user)
            if self._console.is_terminal:
                self._bars.update(self._uncounted, visible=uncounted)
            elif running:
                self._console.print(_line(running[-1]))
            elif uncounted:
                self._console.print("Working...")
            pause_s = _REDRAW_S if self._console.is_terminal else _LOG_INTERVAL_S


def _line(task: bars.Task) -> str:
    left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
    return f"{task.description}: {task.percentage:.0f}%{left}"
