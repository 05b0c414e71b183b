"""uv run python -m bench.surfaces [SURFACE ...]"""

import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench import surfaces
from bench.harness import figure, print_machine, print_table

names = [module.name for module in pkgutil.iter_modules(surfaces.__path__) if module.name != "__main__"]
rows = []
for name in sys.argv[1:] or names:
    with tempfile.TemporaryDirectory() as folder:
        for call, python, surface in import_module(f"bench.surfaces.{name}").measure(Path(folder)):
            rows.append([call, *(figure(1000 * each) for each in (python, surface, surface - python))])
print_machine()
print_table(
    f"Milliseconds, with {surfaces.MEMORIES:,} memories", ["Call", "Python", "Surface", "Added"], rows
)
