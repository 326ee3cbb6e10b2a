"""The scenario `metastable` under `full-jitter`, as a plain SimPy model.

The simulator's speed is measured against this. It takes a seed, runs once, and prints its counts
and its processor time as JSON.
"""

import json
import random
import sys
import time
from collections.abc import Generator
from dataclasses import asdict, dataclass
from typing import Any

import simpy

DURATION = 60.0
RATE = 200.0
WORKERS = 15
QUEUE = 1000
MEAN_SERVICE = 0.05
SLOW_FROM, SLOW_TO, SLOWDOWN = 10.0, 20.0, 4.0
MAX_ATTEMPTS = 3
BASE, CAP = 0.1, 1.0
ATTEMPT_TIMEOUT, DEADLINE = 1.0, 5.0

Process = Generator[simpy.Event, Any, None]


@dataclass
class Counts:
    calls: int = 0
    succeeded: int = 0
    attempts: int = 0


class Model:
    def __init__(self, seed: int) -> None:
        self.env = simpy.Environment()
        self.random = random.Random(seed)
        self.workers = simpy.Resource(self.env, capacity=WORKERS)
        self.counts = Counts()

    def serve(self) -> Process:
        with self.workers.request() as turn:
            yield turn
            slowdown = SLOWDOWN if SLOW_FROM <= self.env.now < SLOW_TO else 1.0
            yield self.env.timeout(slowdown * self.random.expovariate(1 / MEAN_SERVICE))

    def call(self) -> Process:
        self.counts.calls += 1
        deadline = self.env.now + DEADLINE
        for attempt in range(1, MAX_ATTEMPTS + 1):
            self.counts.attempts += 1
            if len(self.workers.queue) < QUEUE:
                answer = self.env.process(self.serve())
                patience = min(ATTEMPT_TIMEOUT, deadline - self.env.now)
                yield answer | self.env.timeout(patience)
                if answer.triggered:
                    self.counts.succeeded += 1
                    return
            wait = self.random.uniform(0, min(CAP, BASE * 2 ** (attempt - 1)))
            if attempt == MAX_ATTEMPTS or self.env.now + wait >= deadline:
                return
            yield self.env.timeout(wait)

    def load(self) -> Process:
        while True:
            yield self.env.timeout(self.random.expovariate(RATE))
            if self.env.now >= DURATION:
                return
            self.env.process(self.call())


def main() -> None:
    started = time.process_time()
    model = Model(seed=int(sys.argv[1]))
    model.env.process(model.load())
    model.env.run()
    print(json.dumps(asdict(model.counts) | {"seconds": time.process_time() - started}))


if __name__ == "__main__":
    main()
