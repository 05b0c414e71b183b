"""Finds facts, names and links in a memory. Only `by_model` calls a model; none reads the store."""
