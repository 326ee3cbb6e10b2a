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
# For amplification, and for the requests that reach each service.
LOAD_MARGIN = 0.10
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

    def comparable_scenarios(self) -> list[str]:
        _header, *rows = self.output("scenarios").splitlines()
        names = [row.split()[0] for row in rows if row[:1].isalpha()]
        return [name for name in names if is_comparable(self.output("scenarios", name))]

    def modes(self, *arguments: str) -> list[Mode]:
        with tempfile.TemporaryDirectory() as folder:
            summary = json.loads(self.output(*arguments, "--json", "--out", folder))
        return list(summary["modes"])


def is_comparable(scenario: str) -> bool:
    """A burst takes time to send, which a queue notices and a rate limit hardly does."""
    return "bursts:" not in scenario or "rate_limit:" in scenario


def span(mode: Mode, figure: str) -> tuple[float, float]:
    spread = mode["spread"][figure]
    return spread["min"], spread["max"]


def is_near(load: float, least: float, most: float) -> bool:
    return least * (1 - LOAD_MARGIN) <= load <= most * (1 + LOAD_MARGIN)


def judge_services(live: Mode, simulated: Mode) -> tuple[str, bool]:
    """The requests at each service of a graph, and whether all are within bounds."""
    if len(simulated.get("services", [])) < 2:
        return "", True
    parts, agrees = [], True
    for service, model in zip(live["services"], simulated["services"], strict=True):
        name, requests = model["name"], service["requests"]
        least, most = span(simulated, f"services.{name}.requests")
        agrees = agrees and service["name"] == name and is_near(requests, least, most)
        parts.append(f"{name} {requests:.0f} ({least:.0f} to {most:.0f})")
    return ", ".join(parts), agrees


def judge(live: Mode, simulated: Mode) -> tuple[list[str], bool]:
    """One row's cells, and whether the live run is within bounds."""
    success, amplification = live["success_rate"], live["amplification"]
    worst, best = span(simulated, "success_rate")
    least, most = span(simulated, "amplification")
    requests, services_agree = judge_services(live, simulated)
    agrees = worst - SUCCESS_MARGIN <= success <= best + SUCCESS_MARGIN
    agrees = agrees and is_near(amplification, least, most) and services_agree
    recovered = simulated.get("recovered_share")
    tipping = best - worst > TIPPING_SPREAD or (
        recovered is not None and 0 < recovered < 1
    )
    cells = [
        f"{success:.3f}",
        f"{worst:.3f} to {best:.3f}",
        f"{amplification:.2f}",
        f"{least:.2f} to {most:.2f}",
        requests,
        ("yes" if agrees else "**no**") + (", near a tipping point" if tipping else ""),
    ]
    return cells, agrees


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", help="default: every built-in but bursts into a queue"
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
    row("Scenario", "Mode", *figures, "Live requests (simulated)", "Agrees")
    row(*["---"] * 8)
    verdicts = []
    for scenario in arguments.scenarios or stormbreak.comparable_scenarios():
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
