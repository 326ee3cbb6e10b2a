"""The scenario `cascade` under `full-jitter`, as a plain SimPy model.

The simulator's speed on a graph is measured against this. It takes a seed, runs once, and prints
its counts and its processor time as JSON.
"""

import json
import random
import sys
import time
from collections.abc import Callable, Generator
from typing import Any

import simpy

DURATION = 60.0
RATE = 60.0
OWN_WORK = 0.002
WORKERS = 10
QUEUE = 1000
MEAN_SERVICE = 0.05
SLOW_FROM, SLOW_TO, SLOWDOWN = 10.0, 20.0, 8.0
MAX_ATTEMPTS = 3
BASE, CAP = 0.1, 1.0

Answer = Generator[simpy.Event, Any, bool]


class Model:
    def __init__(self, seed: int) -> None:
        self.env = simpy.Environment()
        self.random = random.Random(seed)
        self.workers = simpy.Resource(self.env, capacity=WORKERS)
        self.counts = {"calls": 0, "succeeded": 0, "attempts": 0}

    def database(self) -> Answer:
        if len(self.workers.queue) >= QUEUE:
            return False
        with self.workers.request() as turn:
            yield turn
            slowdown = SLOWDOWN if SLOW_FROM <= self.env.now < SLOW_TO else 1.0
            yield self.env.timeout(slowdown * self.random.expovariate(1 / MEAN_SERVICE))
        return True

    def payments(self) -> Answer:
        yield self.env.timeout(OWN_WORK)
        return (yield from self.call(self.database, timeout=0.5, limit=2.0))

    def orders(self) -> Answer:
        yield self.env.timeout(OWN_WORK)
        return (yield from self.call(self.payments, timeout=1.0, limit=3.0))

    def call(
        self, service: Callable[[], Answer], timeout: float, limit: float
    ) -> Answer:
        deadline = self.env.now + limit
        for attempt in range(1, MAX_ATTEMPTS + 1):
            self.counts["attempts"] += 1
            answer = self.env.process(service())
            yield answer | self.env.timeout(min(timeout, deadline - self.env.now))
            if answer.triggered and answer.value:
                return True
            wait = self.random.uniform(0, min(CAP, BASE * 2 ** (attempt - 1)))
            if attempt == MAX_ATTEMPTS or self.env.now + wait >= deadline:
                break
            yield self.env.timeout(wait)
        return False

    def client(self) -> Generator[simpy.Event, Any, None]:
        succeeded = yield from self.call(self.orders, timeout=2.0, limit=5.0)
        self.counts["calls"] += 1
        self.counts["succeeded"] += succeeded

    def load(self) -> Generator[simpy.Event, Any, None]:
        while True:
            yield self.env.timeout(self.random.expovariate(RATE))
            if self.env.now >= DURATION:
                return
            self.env.process(self.client())


if __name__ == "__main__":
    started = time.process_time()
    model = Model(seed=int(sys.argv[1]))
    model.env.process(model.load())
    model.env.run()
    print(json.dumps({**model.counts, "seconds": time.process_time() - started}))
