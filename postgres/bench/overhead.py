#!/usr/bin/env python3
"""What the shield costs a healthy axum service under wrk. See docs/benchmarks.md."""

import argparse
import os
import re
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from processes import TARGET, cargo, serving

LAYERS = ("bare", "empty", "shield")


@dataclass(frozen=True)
class Turn:
    rate: float
    cpu_microseconds: float


def cpu_seconds(pid: int) -> float:
    user, system = (
        Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    )
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def take_turn(layer: str) -> Turn:
    with serving([TARGET / "release/hello", layer]) as (url, pid):
        wrk = ["wrk", "--threads=1", "--connections=64", "--duration=2s", url]
        report = subprocess.run(wrk, check=True, capture_output=True, text=True).stdout
        cpu = cpu_seconds(pid)
    figures = re.search(
        r"(\d+) requests in.*Requests/sec: *([\d.]+)", report, re.DOTALL
    )
    # A refusal is quick, and would pass for speed.
    if not figures or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"{layer} did not serve every request:\n{report}")
    return Turn(float(figures[2]), 1e6 * cpu / int(figures[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=15, choices=range(3, 301), metavar="N"
    )
    count = parser.parse_args().rounds
    cargo("build", "--release", "--package=stormbreak-shop", "--bin=hello")
    # Each goes first in turn.
    orders = (LAYERS[at % 3 :] + LAYERS[: at % 3] for at in range(count))
    rounds = [{layer: take_turn(layer) for layer in order} for order in orders]

    print(
        "| Layer | Requests a second | Ratio to bare | Its quartiles | CPU µs a request |"
    )
    print("| --- | --: | --: | --: | --: |")
    for layer in LAYERS:
        rate = statistics.median(turns[layer].rate for turns in rounds)
        cpu = statistics.median(turns[layer].cpu_microseconds for turns in rounds)
        ratios = [turns[layer].rate / turns["bare"].rate for turns in rounds]
        low, ratio, high = statistics.quantiles(ratios)
        print(
            f"| {layer} | {rate:,.0f} | {ratio:.3f} | {low:.2f} to {high:.2f} | {cpu:.1f} |"
        )


if __name__ == "__main__":
    main()
