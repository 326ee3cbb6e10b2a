"""The live page and report.html, used as a visitor would. Set SCREENSHOTS to a folder to
keep a picture of how each test left them."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rig import TARGET, Browser, agents, chain, get, until
from selenium.webdriver import ActionChains, Keys

MARKUP = "<img src=x>&amp;"
NARROW = 320


class BrowserTest(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(Browser())

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.browser.get("about:blank")
        self.browser.resize(1400)
        self.browser.complaints()

    def tearDown(self) -> None:
        if folder := os.environ.get("SCREENSHOTS"):
            width = self.browser.evaluate("innerWidth")
            self.browser.photograph(Path(folder, f"{self.id()}.png"), width)

    def press(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector: str) -> None:
        wanted = self.browser.one(selector)
        for _ in range(60):
            if self.browser.switch_to.active_element == wanted:
                return
            self.press(Keys.TAB)
        self.fail(f"Tab does not reach {selector}")

    def assert_fits(self) -> None:
        width = self.browser.evaluate("document.documentElement.scrollWidth")
        self.assertEqual(width, self.browser.evaluate("innerWidth"))

    def scenario_with_markup(self) -> str:
        scenario = {
            "name": "marked",
            "about": MARKUP,
            "duration": "5s",
            "backend": {"failure_rate": 0.3},
            "clients": [{"name": MARKUP, "rate": 20}],
            "modes": ["none", {"name": MARKUP, "policy": {"max_attempts": 2}}],
        }
        path = self.folder / "marked.yaml"
        path.write_text(json.dumps(scenario))
        return str(path)


class Page(BrowserTest):
    def open(self, caller: Sequence[str] = (), backend: Sequence[str] = ()) -> None:
        self.caller, self.backend = self.enterContext(agents(caller, backend))
        self.browser.open_page(self.caller.url)

    def keep_only(self, *modes: str) -> None:
        """Debug builds cannot carry the page's whole default load."""
        for box in self.browser.all("#modes :checked"):
            if box.get_attribute("value") not in modes:
                box.click()

    def faults(self) -> Any:
        return get(f"{self.backend.url}/faults")

    def steady(self) -> Any:
        return get(f"{self.caller.url}/load")["steady"]

    def shows(self, selector: str, text: str) -> None:
        until(f"`{text}`", lambda: text in self.browser.one(selector).text)

    def lane_shows(self, mode: str, selector: str, text: str) -> None:
        self.shows(f'.lane[aria-label="{mode}"] {selector}', text)

    def test_a_slowdown_starts_a_storm_that_outlives_it(self) -> None:
        self.open()
        self.keep_only("none", "full-jitter", "token-bucket")
        # Half the default rate on half the default capacity.
        self.browser.one("#rate").send_keys(Keys.ARROW_LEFT * 5)
        self.browser.one("#capacity").send_keys(Keys.HOME)
        self.browser.one("#start").click()
        self.lane_shows("full-jitter", ".state", "Serving")
        self.browser.one("#slow").click()
        self.lane_shows("none", ".state", "Failing")
        self.lane_shows("full-jitter", ".state", "Retry storm")
        self.lane_shows("none", ".state", "Serving")
        self.lane_shows("token-bucket", ".state", "Serving")
        time.sleep(5)
        self.assertEqual(self.browser.lane("full-jitter", ".state"), "Retry storm")

        lanes = self.browser.all(".lane")
        self.assertEqual(len({lane.rect["y"] for lane in lanes}), 1)
        self.assertFalse(self.browser.one("#service").is_displayed())
        fetched = "performance.getEntriesByType('resource').map((entry) => entry.name)"
        for url in self.browser.evaluate(fetched):
            self.assertTrue(url.startswith(f"{self.caller.url}/"), url)
        self.assertEqual(self.browser.complaints(), [])

    def test_every_control_works_by_keyboard(self) -> None:
        self.open()
        self.keep_only("none")
        self.shows("#failure-rate-text", "30%")
        self.tab_to("#start")
        self.press(Keys.ENTER)
        until("the load", self.steady)
        self.tab_to("#failure-rate")
        self.press(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
        until("the failure rate", lambda: self.faults()["failure_rate"] == 0.4)
        self.tab_to("#slow")
        self.press(Keys.SPACE, Keys.TAB, Keys.ENTER)
        until("the shading", lambda: self.browser.all("path.slow + path.outage"))
        until("the outage", lambda: self.browser.lane("none", "b.success") == "0%")
        self.press(Keys.TAB, Keys.ARROW_DOWN)
        until("the capacity", lambda: self.faults()["capacity"] == 400)
        self.tab_to("input[value=immediate]")
        self.press(Keys.SPACE)
        until("the new mode", lambda: "immediate" in self.steady()["modes"])
        self.tab_to("#rate")
        self.press(Keys.HOME)
        until("the new rate", lambda: self.steady()["rate"] == 10)
        self.assertLess(self.steady()["remaining_ms"], 119_500)
        self.tab_to("#stop")
        self.press(Keys.ENTER)
        until("the stop", lambda: not self.steady())
        self.assertEqual(self.browser.complaints(), [])

    def test_a_burst_is_counted_exactly_in_a_narrow_window(self) -> None:
        self.browser.resize(NARROW)
        self.open(["--base=10ms", "--attempt-timeout=1m"], ["--failure-rate=1"])
        self.keep_only("none", "exponential")
        self.browser.one("#burst").click()
        self.lane_shows("none", ".totals", "300 calls: 0% succeeded, 1.0×")
        self.lane_shows("exponential", ".totals", "300 calls: 0% succeeded, 5.0×")
        self.assert_fits()

    def test_the_token_is_asked_for_and_the_action_then_goes_ahead(self) -> None:
        self.open(["--admin-token=s3crét"], ["--admin-token=s3crét"])
        self.keep_only("none")
        self.shows("#failure-rate-text", "30%")
        self.assertFalse(self.browser.one("#token").is_displayed())
        self.browser.one("#failure-rate").send_keys(Keys.END)
        self.shows("#refusal", "ADMIN_TOKEN")
        self.shows("#failure-rate-text", "30%")
        self.browser.one("#start").click()
        until("the focus", lambda: self.browser.all("#token:focus"))
        self.press("wrong", Keys.ENTER)
        self.shows("#refusal", "refused")
        self.assertIsNone(self.steady())
        self.press("s3crét", Keys.ENTER)
        until("the load", self.steady)
        self.assertEqual(self.faults()["capacity"], 200)
        self.assertTrue(self.browser.all("#start:focus"))

    def test_a_page_on_another_origin_starts_nothing(self) -> None:
        self.open()
        self.browser.get(f"{self.backend.url}/healthz")
        for path in ["load", "outage?duration=1m", "slowdown?duration=1m"]:
            request = {"method": "POST", "mode": "no-cors", "body": '{"rate": 1}'}
            url = f"{self.caller.url}/{path}"
            self.browser.evaluate(
                f"fetch('{url}', {json.dumps(request)}).then(() => 0, () => 0)"
            )
        refusals = [line for line in self.browser.complaints() if "403" in line]
        self.assertEqual(len(refusals), 3)
        self.assertIsNone(self.steady())

    def test_a_name_stays_text_and_trouble_is_told(self) -> None:
        self.open(["--scenario", self.scenario_with_markup()])
        self.keep_only()
        self.browser.one("#start").click()
        self.shows("#refusal", "at least one mode")
        self.browser.all("#modes input")[-1].click()
        self.assertEqual(self.browser.one(".lane h2").text, MARKUP)
        self.assertEqual(self.browser.all("img"), [])
        self.backend.process.kill()
        self.shows("#offline", "cannot reach agent_b")
        self.caller.process.kill()
        self.shows("#offline", "agent_a does not answer")

    def test_each_service_shows_its_load_and_takes_its_own_faults(self) -> None:
        steady = {"kind": "constant", "value": "100ms"}
        scenario = {
            "duration": "5s",
            "services": [
                {"name": "orders", "calls": [{"to": MARKUP}]},
                {"name": MARKUP, "workers": 2, "queue": 40, "service_time": steady},
            ],
            "clients": [{"rate": 1, "to": "orders"}],
        }
        path = self.folder / "chain.yaml"
        path.write_text(json.dumps(scenario))
        caller, first, last = self.enterContext(chain(str(path), ["orders", MARKUP]))
        self.browser.open_page(caller.url)
        self.keep_only("none", "full-jitter")
        until("the rows", lambda: len(self.browser.all(".cell")) == 4)
        self.shows(".service:first-child .calls", f"Calls {MARKUP}.")
        self.shows(".service:last-child .room", "Room for 20 requests a second")
        self.assertEqual(self.browser.all("img"), [])

        # The service with the least room is the one chosen at first.
        self.browser.one("#rate").send_keys(Keys.HOME)
        self.browser.one("#start").click()
        self.browser.one("#slow").click()
        cell = '.service:last-child .cell[aria-label="full-jitter"]'
        self.shows(f"{cell} .state", "Overloaded")
        until("a queue", lambda: int(self.browser.one(f"{cell} b.queue").text) > 0)
        self.assertTrue(self.browser.all(f"{cell} path.slow"))
        self.assertFalse(self.browser.all(".service:first-child path.slow"))

        self.browser.one("#service").send_keys(Keys.HOME)
        self.browser.one("#failure-rate").send_keys(Keys.END)
        until("the fault", lambda: get(f"{first.url}/faults")["failure_rate"] == 1)
        self.browser.one("#service").send_keys(Keys.END)
        until("its own", lambda: self.browser.one("#failure-rate-text").text == "0%")
        for service in [first, last]:
            self.assertIsNone(get(f"{service.url}/faults").get("capacity"))
        self.assertEqual(self.browser.complaints(), [])

        last.process.kill()
        self.shows(".service:last-child .problem", "cannot reach agent_b")
        self.browser.resize(NARROW)
        self.assert_fits()


class Report(BrowserTest):
    def open(self, scenario: str, name: str) -> None:
        command = [
            str(TARGET / "debug/stormbreak"),
            "sim",
            scenario,
            "--out",
            str(self.folder),
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        # Away from its pictures, to show that it needs none of them.
        alone = (self.folder / "sim" / name / "report.html").rename(
            self.folder / "alone.html"
        )
        self.browser.get(alone.as_uri())

    def test_it_stands_alone_and_works_by_keyboard(self) -> None:
        self.open("storm", "storm")
        widths = self.browser.evaluate(
            "[...document.images].map((i) => i.naturalWidth)"
        )
        self.assertGreater(len(widths), 2)
        self.assertNotIn(0, widths)
        self.assertIn("never recovered", self.browser.one(".verdicts").text)
        self.tab_to("summary")
        self.press(Keys.ENTER)
        self.assertIn("max_attempts", self.browser.one("details").text)
        self.assertEqual(self.browser.complaints(), [])

    def test_it_fits_a_narrow_window_and_a_name_stays_text(self) -> None:
        self.browser.resize(NARROW)
        self.open(self.scenario_with_markup(), "marked")
        self.assertIn(MARKUP, self.browser.one(".verdicts").text)
        self.assertEqual(self.browser.all("img[src=x]"), [])
        self.assert_fits()
