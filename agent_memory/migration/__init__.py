"""Copies a whole store to another, of either kind."""
