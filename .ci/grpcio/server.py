"""A grpcio server for `.ci/checks/grpcio`, which retires every connection after 100 ms.

Its one method takes plain bytes. It answers with how often it has run that same message, unless
the message asks for something else.
"""

from __future__ import annotations

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc

LIFETIME_SECONDS = 900
PUSHBACK = "grpc-retry-pushback-ms"

lock = threading.Lock()
runs: Counter[bytes] = Counter()
peers: set[str] = set()


def say(message: bytes, context: grpc.ServicerContext) -> bytes:
    with lock:
        runs[message] += 1
        run = runs[message]
        peers.add(context.peer())
        match message.decode().split():
            case ["calls"]:
                return b"%d" % sum(
                    n for key, n in runs.items() if key.startswith(b"call ")
                )
            case ["connections"]:
                return b"%d" % len(peers)
            case ["unavailable", times] if run <= int(times):
                context.abort(grpc.StatusCode.UNAVAILABLE, "draining")
            case ["pushback", millis] if run == 1:
                context.set_trailing_metadata(((PUSHBACK, millis),))
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "slow down")
    return b"%d" % run


def main() -> None:
    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Say": grpc.unary_unary_rpc_method_handler(say)
    }
    server = grpc.server(
        ThreadPoolExecutor(8),
        handlers=[grpc.method_handlers_generic_handler("test.Echo", methods)],
        options=[("grpc.max_connection_age_ms", 100)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"http://127.0.0.1:{port}", flush=True)
    server.wait_for_termination(LIFETIME_SECONDS)
    server.stop(None)


if __name__ == "__main__":
    main()
