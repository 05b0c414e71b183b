"""The embedded store: an LSM tree of Markdown tables, shared by many processes."""
