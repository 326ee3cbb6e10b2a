"""Presses "Start load" and then "Slow down" on the page of agents with no flags,
and saves a picture of what follows. It needs their release builds."""

import argparse
import time
from pathlib import Path

from rig import Browser, agents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--width", type=int, default=1400)
    args = parser.parse_args()
    with agents(profile="release") as (caller, _), Browser() as browser:
        browser.resize(args.width)
        browser.open_page(caller.url)
        browser.one("#start").click()
        time.sleep(12)
        browser.one("#slow").click()
        time.sleep(28)
        browser.photograph(args.picture, args.width)


if __name__ == "__main__":
    main()
