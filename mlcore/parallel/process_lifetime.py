"""Terminate worker processes when their parent process exits."""

import contextlib
import os
import signal
import threading
import time

import psutil

PARENT_POLL_SECONDS = 0.5


def exit_with_parent() -> None:
    """Start a thread that polls the parent, which cannot terminate its children after SIGKILL."""
    # SIGINT reaches the whole process group. The parent handles it and terminates the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch_parent, args=(psutil.Process().parent(),), daemon=True).start()


def _watch_parent(parent: psutil.Process) -> None:
    while parent.is_running() and os.getppid() == parent.pid:
        time.sleep(PARENT_POLL_SECONDS)
    for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
