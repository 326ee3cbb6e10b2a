"""Processes that end with the block that started them."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))

Command = Sequence[str | Path]


def cargo(*arguments: str | Path) -> None:
    if not os.environ.get("SKIP_BUILD"):
        command = ["cargo", "--quiet", "--locked", *arguments]
        subprocess.run(command, cwd=ROOT, check=True)


@contextmanager
def running(
    command: Command, stop: signal.Signals = signal.SIGKILL, **options: Any
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


@contextmanager
def serving(command: Command, **options: Any) -> Iterator[tuple[str, int]]:
    """Starts a server that prints where it listens, and gives that URL and its process id."""
    with running(command, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout
        _, greeted, url = process.stdout.readline().partition("listening on ")
        if not greeted:
            raise RuntimeError(f"{command[0]} did not start")
        yield url.strip(), process.pid


def wait_for(process: subprocess.Popen[str], is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args!r} did not start")
        time.sleep(0.05)
