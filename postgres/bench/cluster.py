"""A PostgreSQL of our own, in a scratch folder and on a free loopback port."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from processes import running, wait_for

# Debian keeps the server's programs off the PATH.
PATH = os.pathsep.join(
    [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]]
)


def program(name: str) -> str:
    found = shutil.which(name, path=PATH)
    if not found:
        raise RuntimeError(f"cannot find {name}: install PostgreSQL")
    return found


def sql(url: str, *statements: str) -> None:
    psql = [program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
    commands = [f"--command={statement}" for statement in statements]
    subprocess.run(psql + commands, check=True, stdout=subprocess.DEVNULL, timeout=120)


@contextmanager
def cluster() -> Iterator[str]:
    """Gives the server's URL."""
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        initdb = [program("initdb"), "--no-sync", "--no-locale", "--username=postgres"]
        initdb += ["--auth=scram-sha-256", "--pwfile=password", "data"]
        subprocess.run(
            initdb, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        url = f"postgres://postgres:{password}@127.0.0.1:{port}"
        server = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port)]
        server += ["-k", "", "--fsync=off", "--log_min_messages=panic"]
        with running(server, signal.SIGQUIT, cwd=folder, user=user) as process:
            ask = [program("pg_isready"), "--quiet", "--dbname", url]
            wait_for(process, lambda: subprocess.run(ask, check=False).returncode == 0)
            yield url


@contextmanager
def database(server: str) -> Iterator[str]:
    """Gives the URL of a new database. Dropping it ends the queries that a run has left behind."""
    name = f"shop_{secrets.token_hex(4)}"
    sql(server, f"CREATE DATABASE {name}")
    yield f"{server}/{name}"
    sql(server, f"DROP DATABASE {name} WITH (FORCE)")
