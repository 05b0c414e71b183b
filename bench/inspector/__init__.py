"""Stores and a browser for the inspector: its screenshot, and how quick each view is."""
