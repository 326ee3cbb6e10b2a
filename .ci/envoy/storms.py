"""Runs `metastable` through real proxies on loopback, side by side, for `.ci/checks/envoy`.

A lane is an Envoy under the folder's NAME.yaml, in front of its own agent_b. The lane `dirb` is
steered by the controller. The lane `nginx` is nginx, whose callers retry for themselves. Each
lane's access log goes into the folder, and how its calls fared is printed as JSON.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import random
import socket
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

# As in the built-in scenario.
RATE, WORKERS, QUEUE, SECONDS, FAULT_AT = 200, 15, 1000, 60, 10
BACKEND = "--failure-rate 0 --service-time exponential:50ms --seed 1"
SLOWDOWN = "/slowdown?duration=10s&factor=4"
PATIENCE = 20

ADMIN = """
admin: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}
layered_runtime: {layers: [{name: admin, admin_layer: {}}]}
"""
NGINX = """
daemon off; master_process off; pid nginx.pid;
events { worker_connections 8192; }
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    access_log nginx.log combined;
    server { listen 127.0.0.1:%d backlog=4096; location / { proxy_pass http://127.0.0.1:%d; } }
}
"""


@dataclass
class Lane:
    name: str
    attempts: int = 1
    timeout: float = PATIENCE
    port: int = 0
    backend: int = 0
    admin: int = 0
    # When each call was due, and whether it succeeded.
    calls: list[tuple[float, bool]] = field(default_factory=list)

    def figures(self) -> dict[str, float | bool]:
        def success(since: float) -> float:
            ends = [good for due, good in self.calls if due >= since]
            return sum(ends) / len(ends)

        return {"success_rate": success(0), "recovered": success(SECONDS - 10) > 0.9}


async def ask(port: int, line: str) -> bool:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(
            f"{line} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n".encode()
        )
        return (await reader.read()).startswith(b"HTTP/1.1 200")
    finally:
        writer.close()


async def call(lane: Lane, due: float, jitter: random.Random) -> None:
    for attempt in range(lane.attempts):
        if attempt:
            await asyncio.sleep(jitter.uniform(0, 0.1 * 2 ** (attempt - 1)))
        try:
            if await asyncio.wait_for(ask(lane.port, "GET /call"), lane.timeout):
                return lane.calls.append((due, True))
        except TimeoutError:
            pass
    lane.calls.append((due, False))


async def offer_load(lanes: list[Lane], rate: float) -> float:
    """Returns how many seconds late the latest call was, which shows a machine that is too busy."""
    arrivals, jitter = random.Random(1), random.Random(2)
    start, due, latest = time.monotonic(), 0.0, 0.0

    async def strike(lane: Lane) -> None:
        await asyncio.sleep(FAULT_AT)
        if not await ask(lane.backend, f"POST {SLOWDOWN}"):
            raise RuntimeError("agent_b refused the slowdown")

    async with asyncio.TaskGroup() as tasks:
        for lane in lanes:
            tasks.create_task(strike(lane))
        while (due := due + arrivals.expovariate(rate)) < SECONDS:
            # Even a sleep of nothing takes a turn of the loop, and busy turns would thin the load.
            if (early := start + due - time.monotonic()) > 0:
                await asyncio.sleep(early)
            latest = max(latest, -early)
            for lane in lanes:
                tasks.create_task(call(lane, due, jitter))
    return latest


def wait_for(port: int) -> None:
    for _ in range(PATIENCE * 20):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise RuntimeError(f"nothing listens on port {port}")


def give_ports(lanes: list[Lane]) -> None:
    with ExitStack() as held:
        for lane in lanes:
            taken = [
                held.enter_context(socket.create_server(("127.0.0.1", 0)))
                for _ in range(3)
            ]
            lane.port, lane.backend, lane.admin = (it.getsockname()[1] for it in taken)


class Servers(ExitStack):
    """The processes of a run, which end with it."""

    def __init__(self, binaries: Path, folder: Path) -> None:
        super().__init__()
        self.binaries, self.folder = binaries, folder

    def start(self, output: str, program: str | Path, flags: str) -> None:
        log = self.enter_context((self.folder / output).open("w"))
        command = [program, *flags.split()]
        process = subprocess.Popen(command, stdout=log, cwd=self.folder)
        self.callback(process.wait, PATIENCE)
        self.callback(process.terminate)

    def nginx(self, lane: Lane) -> None:
        (self.folder / "nginx.conf").write_text(NGINX % (lane.port, lane.backend))
        self.start("nginx.out", "nginx", "-p . -e nginx.err -c nginx.conf")

    def envoy(self, lane: Lane) -> None:
        config = (self.folder / f"{lane.name}.yaml").read_text()
        for fixed, free in [(8001, lane.backend), (10000, lane.port)]:
            config = config.replace(f"port_value: {fixed}", f"port_value: {free}")
        own = f"{lane.name}.running.yaml"
        (self.folder / own).write_text(config + ADMIN % lane.admin)
        flags = f"-c {own} --concurrency 1 --disable-hot-restart --log-level error"
        self.start(f"{lane.name}.log", os.environ.get("ENVOY", "envoy"), flags)

    def serve(self, lane: Lane, scale: float) -> None:
        size = f"--workers {WORKERS * scale:.0f} --queue {QUEUE * scale:.0f}"
        flags = f"--addr 127.0.0.1:{lane.backend} {size} {BACKEND}"
        self.start(f"{lane.name}.jsonl", self.binaries / "agent_b", flags)
        (self.nginx if lane.name == "nginx" else self.envoy)(lane)
        wait_for(lane.backend)
        wait_for(lane.port)
        if lane.name == "dirb":
            wait_for(lane.admin)
            flags = (
                f"dirb control --envoy 127.0.0.1:{lane.admin} --cluster backend --json"
            )
            self.start("decisions.jsonl", self.binaries / "stormbreak", flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("lanes", nargs="+")
    parser.add_argument("--scale", type=float, default=1, help="of load and backend")
    args = parser.parse_args()
    lanes = [
        Lane(name, attempts=3, timeout=1) if name == "nginx" else Lane(name)
        for name in args.lanes
    ]
    give_ports(lanes)
    with Servers(args.binaries, args.folder) as servers:
        for lane in lanes:
            servers.serve(lane, args.scale)
        late = asyncio.run(offer_load(lanes, RATE * args.scale))
    print(json.dumps({lane.name: lane.figures() | {"late": late} for lane in lanes}))


if __name__ == "__main__":
    main()
