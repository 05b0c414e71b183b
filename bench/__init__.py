"""Benchmarks and long-running checks. See docs/benchmarks.md."""
