"""Makes calls one after another under a service config, and prints how many attempts they made.

Usage: client.py CONFIG CALLS. The server is its own, on loopback, and is always UNAVAILABLE.
"""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc


def main() -> None:
    config, calls = Path(sys.argv[1]).read_text(), int(sys.argv[2])
    attempts: list[bytes] = []

    def fail(message: bytes, context: grpc.ServicerContext) -> bytes:
        attempts.append(message)
        context.abort(grpc.StatusCode.UNAVAILABLE, "down")

    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Say": grpc.unary_unary_rpc_method_handler(fail)
    }
    handler = grpc.method_handlers_generic_handler("test.Echo", methods)
    server = grpc.server(ThreadPoolExecutor(2), handlers=[handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    options = [("grpc.service_config", config), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        say: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            "/test.Echo/Say"
        )
        for _ in range(calls):
            with suppress(grpc.RpcError):
                say(b"")
    server.stop(None)
    print(len(attempts))


if __name__ == "__main__":
    main()
