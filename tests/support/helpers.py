import subprocess
import sys
import textwrap
import time

from postgres import PASSWORD, sql, table_contents

from agent_memory import Config


def config(**lsm):
    """Background work happens only when a test asks for it, or when the log is full."""
    settings = Config()
    settings.background.flush_after_seconds = settings.background.merge_after_seconds = 3600
    for name, value in lsm.items():
        setattr(settings.lsm, name, value)
    return settings


def contents(location):
    """Of each file of a folder, or each table at a URL."""
    if isinstance(location, str):
        return table_contents(location)
    files = (path for path in location.rglob("*") if path.is_file())
    return {str(path.relative_to(location)): path.read_bytes() for path in files}


def exists(location):
    if isinstance(location, str):
        return sql(location, "SELECT to_regclass('records')") != [(None,)]
    return location.exists()


def shown(location):
    return str(location).replace(f":{PASSWORD}@", "@")


def files_holding(location, text):
    return [name for name, data in contents(location).items() if text.encode() in data or text in name]


def run_python(script, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class FakeClock:
    def __init__(self, seconds=1_780_000_000.0):
        self.seconds = seconds

    def __call__(self):
        return self.seconds
