"""The store for many machines: the same key space in PostgreSQL."""
