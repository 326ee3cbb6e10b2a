#!/usr/bin/env python3
"""Sets one live run of each scenario beside 100 simulated ones, as a Markdown table.

Exits with 1 if a live figure is out of bounds. Run it from the root.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from typing import Any

RUNS = 100
SUCCESS_MARGIN = 0.03
AMPLIFICATION_MARGIN = 0.10
# Seeds alone move success this much only where some runs tip into overload and others do not.
TIPPING_SPREAD = 0.15
MODES = "none,full-jitter,token-bucket,istio-budget"

Mode = dict[str, Any]


@dataclass(frozen=True)
class Stormbreak:
    """The command line."""

    binary: str

    def output(self, *arguments: str) -> str:
        command = [self.binary, *arguments]
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def steady_scenarios(self) -> list[str]:
        _header, *rows = self.output("scenarios").splitlines()
        names = [row.split()[0] for row in rows if row[:1].isalpha()]
        return [
            name for name in names if "bursts:" not in self.output("scenarios", name)
        ]

    def modes(self, *arguments: str) -> list[Mode]:
        with tempfile.TemporaryDirectory() as folder:
            summary = json.loads(self.output(*arguments, "--json", "--out", folder))
        return list(summary["modes"])


def span(mode: Mode, figure: str) -> tuple[float, float]:
    spread = mode["spread"][figure]
    return spread["min"], spread["max"]


def judge(live: Mode, simulated: Mode) -> tuple[list[str], bool]:
    """One row's cells, and whether the live run is within bounds."""
    success, amplification = live["success_rate"], live["amplification"]
    worst, best = span(simulated, "success_rate")
    least, most = span(simulated, "amplification")
    low, high = least * (1 - AMPLIFICATION_MARGIN), most * (1 + AMPLIFICATION_MARGIN)
    agrees = worst - SUCCESS_MARGIN <= success <= best + SUCCESS_MARGIN
    agrees = agrees and low <= amplification <= high
    recovered = simulated.get("recovered_share")
    tipping = best - worst > TIPPING_SPREAD or (
        recovered is not None and 0 < recovered < 1
    )
    cells = [
        f"{success:.3f}",
        f"{worst:.3f} to {best:.3f}",
        f"{amplification:.2f}",
        f"{least:.2f} to {most:.2f}",
        ("yes" if agrees else "**no**") + (", near a tipping point" if tipping else ""),
    ]
    return cells, agrees


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", help="default: every built-in with steady load"
    )
    parser.add_argument("--modes", default=MODES, help="default: %(default)s")
    parser.add_argument(
        "--binary", help="a stormbreak to use, in place of building one"
    )
    arguments = parser.parse_args()
    if not arguments.binary:
        subprocess.run(
            ["cargo", "build", "--quiet", "--release", "-p", "stormbreak-cli"],
            check=True,
        )
    target = os.environ.get("CARGO_TARGET_DIR", "target")
    stormbreak = Stormbreak(arguments.binary or f"{target}/release/stormbreak")

    figures = ["Live success", "Simulated", "Live amplification", "Simulated"]
    row("Scenario", "Mode", *figures, "Agrees")
    row(*["---"] * 7)
    verdicts = []
    for scenario in arguments.scenarios or stormbreak.steady_scenarios():
        chosen = [scenario, "--modes", arguments.modes]
        simulated = stormbreak.modes("sim", *chosen, "--runs", str(RUNS))
        for live, model in zip(
            stormbreak.modes("compare", *chosen), simulated, strict=True
        ):
            cells, agrees = judge(live, model)
            row(os.path.basename(scenario), live["name"], *cells)
            verdicts.append(agrees)
    print(f"\n{sum(verdicts)} of {len(verdicts)} agree.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
