"""Semantic compaction: merging the versions of a key into one checked summary."""
