"""Makes a burst of calls with urllib3's Retry, and prints how many succeeded."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor

import urllib3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8001/call")
    parser.add_argument("--calls", type=int, default=100, help="how many start at once")
    parser.add_argument("--backoff", type=float, default=0.5, help="backoff_factor")
    parser.add_argument("--jitter", type=float, default=0.0, help="backoff_jitter")
    args = parser.parse_args()

    retry = urllib3.Retry(
        total=4,
        status_forcelist=[429, 503],
        backoff_factor=args.backoff,
        backoff_jitter=args.jitter,
    )
    pool = urllib3.PoolManager(retries=retry, timeout=10, maxsize=args.calls)

    def succeeds(_: int) -> bool:
        try:
            return pool.request("GET", args.url).status == 200
        except urllib3.exceptions.MaxRetryError:
            return False

    with ThreadPoolExecutor(args.calls) as threads:
        succeeded = sum(threads.map(succeeds, range(args.calls)))
    print(json.dumps({"calls": args.calls, "succeeded": succeeded}))


if __name__ == "__main__":
    main()
