"""One run of k6 against a shop of its own."""

import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from cluster import database, sql
from processes import ROOT, running, serving, wait_for

LOCK_SECONDS = 10
POOL = 10
# Figures are of a run's second half, by when it has settled.
SETTLED = 0.5
SCHEMA = (
    "CREATE TABLE stock (item text PRIMARY KEY, count integer NOT NULL)",
    "INSERT INTO stock VALUES ('umbrella', 12)",
)


@dataclass(frozen=True)
class Trial:
    protection: str
    rate: int
    seconds: int
    lock_at: int | None = None


@dataclass(frozen=True)
class Result(Trial):
    # The successes that ended in each second.
    timeline: tuple[int, ...] = ()
    goodput: float = 0
    median_ms: float | None = None


def run(trial: Trial, shop: Path, server: str) -> Result:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(database(server))
        sql(url, *SCHEMA)
        service = [str(shop), "--protection", trial.protection]
        secret = os.environ | {"DATABASE_URL": url}
        inventory, _ = stack.enter_context(serving([*service, "inventory"], env=secret))
        fill_pool(inventory)
        storefront, _ = stack.enter_context(
            serving([*service, "storefront", inventory])
        )
        return summarise(trial, shop_at(storefront, trial, url, scratch / "shoppers"))


def fill_pool(inventory: str) -> None:
    """Logging in takes an unoptimised build long enough to start an overload by itself."""

    def ask(_: int) -> None:
        connection = HTTPConnection(inventory.removeprefix("http://"), timeout=60)
        connection.request("GET", "/stock")
        connection.getresponse().read()
        connection.close()

    with ThreadPoolExecutor(2 * POOL) as askers:
        list(askers.map(ask, range(4 * POOL)))


def shop_at(storefront: str, trial: Trial, url: str, log: Path) -> list[list[int]]:
    """Gives k6's line for each shopper."""
    command = [
        "k6",
        "run",
        "--quiet",
        "--no-usage-report",
        "--address=",
        "--log-format=raw",
    ]
    command += [
        f"--console-output={log}",
        f"--env=URL={storefront}",
        f"--env=RATE={trial.rate}",
    ]
    command += [
        f"--env=DURATION={trial.seconds}s",
        str(ROOT / "examples/k6-shoppers.js"),
    ]
    log.touch()
    # It warns of every timeout.
    errors = log.with_name("errors")
    with (
        errors.open("w") as stderr,
        running(command, stdout=subprocess.DEVNULL, stderr=stderr) as k6,
    ):
        wait_for(k6, lambda: log.stat().st_size > 0 or k6.poll() is not None)
        if trial.lock_at is not None and k6.poll() is None:
            time.sleep(trial.lock_at)
            sql(
                url,
                "BEGIN",
                "LOCK TABLE stock",
                f"SELECT pg_sleep({LOCK_SECONDS})",
                "COMMIT",
            )
        if k6.wait(trial.seconds + 60) != 0:
            raise RuntimeError(f"k6 failed: {errors.read_text()[-2000:]}")
    return [
        [int(word) for word in line.split()] for line in log.read_text().splitlines()
    ]


def summarise(trial: Trial, shoppers: list[list[int]]) -> Result:
    # Those of the last 3 s may not have ended.
    if len(shoppers) < 0.95 * trial.rate * (trial.seconds - 3):
        raise RuntimeError(f"k6 fell behind, with {len(shoppers)} shoppers in {trial}")
    start = min(ended - waited for ended, _, waited in shoppers)
    waits: list[list[int]] = [[] for _ in range(trial.seconds)]
    for ended, status, waited in shoppers:
        if status == 200 and (second := (ended - start) // 1000) < trial.seconds:
            waits[second].append(waited)
    settled = waits[int(SETTLED * trial.seconds) :]
    served = [wait for second in settled for wait in second]
    return Result(
        **vars(trial),
        timeline=tuple(map(len, waits)),
        goodput=len(served) / len(settled),
        median_ms=statistics.median(served) if served else None,
    )
