"""Storage, latency and search in one run, at sizes that take a few minutes.

uv run --group peers python -m bench
"""

from bench import latency, search, storage

if __name__ == "__main__":
    storage.main([])
    latency.main([])
    search.main(["--memories", "20000"])
