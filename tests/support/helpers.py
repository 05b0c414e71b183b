import subprocess
import sys
import textwrap
import time

from agent_memory import Config


def config(**lsm):
    """Background work happens only when a test asks for it, or when the log is full."""
    settings = Config()
    settings.background.flush_after_seconds = settings.background.merge_after_seconds = 3600
    for name, value in lsm.items():
        setattr(settings.lsm, name, value)
    return settings


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def files_holding(folder, text):
    return [name for name, data in contents(folder).items() if text.encode() in data or text in name]


def run_python(script, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class FakeClock:
    def __init__(self, seconds=1_780_000_000.0):
        self.seconds = seconds

    def __call__(self):
        return self.seconds
