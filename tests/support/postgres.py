"""Real PostgreSQL servers, run from the programs in the folder that $AGENT_MEMORY_TEST_POSTGRES names."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Identifier

PROGRAMS = os.environ.get("AGENT_MEMORY_TEST_POSTGRES")
PASSWORD = "sesame-7f3a9c"

# PostgreSQL refuses to run as root.
_AS_OWNER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",  # Killing the server loses nothing by this. Only a power cut would.
    "max_connections": 200,
    "scram_iterations": 1,
    "jit": "off",
}


class Server:
    """On a free loopback port. As a context manager it starts, and then stops and removes its files."""

    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="agent-memory-postgres-"))
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (self.folder / "password").write_text(PASSWORD)
        if _AS_OWNER:
            for path in (self.folder, self.folder / "password"):
                os.chown(path, _AS_OWNER["user"], _AS_OWNER["group"])
        self.run(
            *("initdb", "data", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--locale=C", "--no-sync"),
            *(f"--set={name}={value}" for name, value in (_SETTINGS | settings).items()),
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    @property
    def url(self):
        """The superuser's, for the default store."""
        return self.url_for()

    def url_for(self, user="postgres", password=PASSWORD, database="postgres", schema=None):
        url = f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"
        return f"{url}?schema={schema}" if schema else url

    def new_store(self):
        """The URL of a store that nobody has opened yet."""
        return self.url_for(schema=new_name())

    def start(self):
        with (self.folder / "log").open("ab") as log:
            command = [f"{PROGRAMS}/postgres", "-D", "data", "-p", str(self.port)]
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **_AS_OWNER)
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError), connect(self.url):
                return
            time.sleep(0.02)
        raise AssertionError(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()}")

    def stop(self):
        """Ends every session, and shuts down cleanly."""
        self._end(signal.SIGINT)

    def kill(self):
        """As in a crash: its processes quit at once, and the next start recovers from the log."""
        self._end(signal.SIGQUIT)

    def restart(self):
        self.stop()
        self.start()

    def run(self, program, *arguments, **options):
        """One of PostgreSQL's programs. Returns what it printed."""
        command = [f"{PROGRAMS}/{program}", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, **_AS_OWNER, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def _end(self, how):
        if self._process:
            self._process.send_signal(how)
            self._process.wait(60)


def new_name():
    return f"test_{secrets.token_hex(6)}"


def connect(url):
    """Straight to a store's tables."""
    server, _, schema = url.partition("?schema=")
    return psycopg.connect(
        server, autocommit=True, options=f"-c search_path={schema or 'agent_memory'},public"
    )


def sql(url, query, parameters=None):
    with connect(url) as connection:
        cursor = connection.execute(query, parameters)
        return cursor.fetchall() if cursor.description is not None else None


def table_contents(url):
    """Every value in each of the store's tables, as bytes."""
    with connect(url) as connection:
        names = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
        found = {
            name: connection.execute(SQL("TABLE {}").format(Identifier(name))).fetchall()
            for (name,) in names.fetchall()
        }
    assert "records" in found
    return {name: b"\n".join(sorted(map(_as_bytes, rows))) for name, rows in found.items()}


def _as_bytes(value):
    if isinstance(value, list | tuple):
        return b"\t".join(map(_as_bytes, value))
    return value if isinstance(value, bytes) else str(value).encode()
