#!/usr/bin/env python3
"""Locks the shop's table and overloads the shop, under each protection. See docs/postgres.md."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import cluster
from processes import ROOT, TARGET, cargo
from trial import LOCK_SECONDS, Result, Trial, run

CAPACITY = 100
USUAL_RATE = 70
RATES = (50, 80, 100, 150, 200, 300)
LIMITS = (5, 10, 20, 40, 80, 160)
# Each has its own database and services, which mostly sleep.
AT_ONCE = 4


def build_for_debug() -> None:
    # With the whole workspace's features, so that what the tests have compiled will do.
    cargo("build", "--workspace", "--bin=shop", "--example=draw")


def lock(protection: str) -> Trial:
    return Trial(protection, USUAL_RATE, seconds=60, lock_at=10)


def load(protection: str, rate: int) -> Trial:
    return Trial(protection, rate, seconds=20)


def run_all(trials: list[Trial], profile: str) -> dict[Trial, Result]:
    with cluster() as server, ThreadPoolExecutor(AT_ONCE) as pool:
        results = pool.map(
            lambda trial: run(trial, TARGET / profile / "shop", server), trials
        )
        return dict(zip(trials, results, strict=True))


def recovery(result: Result) -> int | None:
    """The seconds from the lock's end until any 5 s together serve 90% of their shoppers."""
    assert result.lock_at is not None
    after = result.timeline[result.lock_at + LOCK_SECONDS :]
    is_up = [
        sum(after[at : at + 5]) >= 0.9 * 5 * result.rate for at in range(len(after) - 4)
    ]
    return next((at for at in range(len(is_up)) if all(is_up[at:])), None)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def long_form(out: Path) -> None:
    cargo("build", "--release", "--package=stormbreak-shop", "--bin=shop")
    limits = [f"limit-{limit}" for limit in LIMITS]
    swept = ["plain", *limits, "stormbreak"]
    twice = 2 * CAPACITY
    print("This takes about 5 minutes.", file=sys.stderr)
    results = run_all(
        [*map(lock, swept), *(load(it, twice) for it in swept)], "release"
    )

    def served(protection: str) -> int:
        return sum(
            results[lock(protection)].timeline
            + results[load(protection, twice)].timeline
        )

    compared = ["plain", max(limits, key=served), "stormbreak"]
    loads = [load(it, rate) for rate in RATES if rate != twice for it in compared]
    results |= run_all(loads, "release")

    row(
        "Set-up",
        "Recovers in",
        f"Goodput at {twice}",
        "Median wait",
        "Served in both runs",
    )
    row("---", *["--:"] * 4)
    for protection in swept:
        back, busy = (
            recovery(results[lock(protection)]),
            results[load(protection, twice)],
        )
        wait = "" if busy.median_ms is None else f"{busy.median_ms:.0f} ms"
        recovers = "never" if back is None else f"{back} s"
        row(
            f"`{protection}`",
            recovers,
            f"{busy.goodput:.0f}",
            wait,
            f"{served(protection):,}",
        )
    print()
    row("Requests a second", *RATES, f"Share of its best at {twice}")
    row("---", *["--:"] * (len(RATES) + 1))
    drawn = []
    for protection in compared:
        curve = {rate: results[load(protection, rate)].goodput for rate in RATES}
        kept = curve[twice] / max(1, *curve.values())
        row(f"`{protection}`", *(f"{it:.0f}" for it in curve.values()), f"{kept:.0%}")
        locked = vars(results[lock(protection)])
        drawn.append(
            locked | {"lock_seconds": LOCK_SECONDS, "curve": list(curve.items())}
        )

    out.mkdir(parents=True, exist_ok=True)
    figures = out / "goodput.json"
    figures.write_text(json.dumps(drawn) + "\n")
    build_for_debug()
    draw = TARGET / "debug/examples/draw"
    subprocess.run([draw, figures, out / "goodput.png"], check=True)


def short_form() -> None:
    build_for_debug()
    trials = {
        "plain": Trial("plain", USUAL_RATE, seconds=50, lock_at=8),
        "stormbreak": Trial("stormbreak", USUAL_RATE, seconds=50, lock_at=8),
        "overloaded": load("stormbreak", 2 * CAPACITY),
    }
    results = run_all(list(trials.values()), "debug")
    print(json.dumps({name: vars(results[trial]) for name, trial in trials.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--short", action="store_true", help="print three runs as JSON, for CI"
    )
    parser.add_argument("--out", type=Path, default=ROOT / "results/postgres")
    arguments = parser.parse_args()
    if arguments.short:
        short_form()
    else:
        long_form(arguments.out.resolve())


if __name__ == "__main__":
    main()
