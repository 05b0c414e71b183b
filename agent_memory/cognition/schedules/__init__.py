"""Reminders. A schedule is a memory whose front matter says when it fires."""
