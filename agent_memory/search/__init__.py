"""Finds memories by meaning and by keyword. Everything here is derived from the store."""
