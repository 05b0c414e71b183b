"""The compaction benchmark, which users can run on their own histories and provider."""
