"""Memories as files: export to a folder of Markdown, and import of notes, records and transcripts."""
