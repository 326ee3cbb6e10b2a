"""Real agents on free loopback ports, and a headless Chromium to look at them with."""

import json
import os
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
PATIENCE_SECONDS = 60


@dataclass
class Agent:
    url: str
    process: "subprocess.Popen[str]"


@contextmanager
def agent(binary: Path, *flags: str) -> Iterator[Agent]:
    with subprocess.Popen(
        [str(binary), "--addr", "127.0.0.1:0", *flags],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stderr
            greeting = process.stderr.readline()
            assert "is listening on" in greeting, greeting
            yield Agent(greeting.split()[-1], process)
        finally:
            process.kill()


@contextmanager
def agents(
    caller_flags: Sequence[str] = (),
    backend_flags: Sequence[str] = (),
    profile: str = "debug",
) -> Iterator[tuple[Agent, Agent]]:
    folder = TARGET / profile
    with agent(folder / "agent_b", *backend_flags) as backend:
        target = ["--target", f"{backend.url}/call"]
        with agent(folder / "agent_a", *target, *caller_flags) as caller:
            yield caller, backend


@contextmanager
def chain(scenario: str, names: Sequence[str]) -> Iterator[list[Agent]]:
    """The caller, and then an agent for each service, each of which calls the next."""
    folder, flags = TARGET / "debug", ["--scenario", scenario]
    with ExitStack() as stack:
        started: list[Agent] = []
        peers: list[str] = []
        for name in reversed(names):
            own = [*flags, "--service", name, *peers[-1:]]
            started.insert(0, stack.enter_context(agent(folder / "agent_b", *own)))
            peers.append(f"--peer={name}={started[0].url}")
        flags += ["--target", f"{started[0].url}/call", *peers[:-1]]
        with agent(folder / "agent_a", *flags) as caller:
            yield [caller, *started]


def get(url: str) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE_SECONDS) as response:
        return json.load(response)


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)


class Browser(webdriver.Chrome):
    def __init__(self) -> None:
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not (chromium and driver):
            raise SystemExit("this needs chromium and chromedriver: run .ci/install")
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        options.add_argument("--headless")
        options.add_argument("--hide-scrollbars")
        options.add_argument("--disable-dev-shm-usage")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        if os.geteuid() == 0:
            # Chromium does not start as root otherwise.
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(options, webdriver.ChromeService(driver))

    def resize(self, width: int, height: int = 900) -> None:
        """Sets the viewport, which can be narrower than any window."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {**size, "mobile": False}
        )

    def evaluate(self, expression: str) -> Any:
        return self.execute_script(f"return {expression}")

    def one(self, selector: str) -> WebElement:
        return self.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector: str) -> list[WebElement]:
        return self.find_elements(By.CSS_SELECTOR, selector)

    def complaints(self) -> list[str]:
        """What the console was told since the last time."""
        entries = self.execute("getLog", {"type": "browser"})["value"]
        return [entry["message"] for entry in entries]

    def open_page(self, url: str) -> None:
        self.get(url)
        until("the lanes", lambda: self.all(".lane"))

    def lane(self, mode: str, selector: str) -> str:
        return self.one(f'.lane[aria-label="{mode}"] {selector}').text

    def photograph(self, path: Path, width: int) -> None:
        """Saves the whole page at that width."""
        self.resize(width)
        self.resize(width, self.evaluate("document.documentElement.offsetHeight"))
        time.sleep(0.6)
        path.write_bytes(self.get_screenshot_as_png())
