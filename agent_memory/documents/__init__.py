"""Reading the Markdown that memories are written in."""
