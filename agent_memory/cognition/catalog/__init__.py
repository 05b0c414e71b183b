"""Whole memories, each with one type, importance and state: to list, count and edit."""
