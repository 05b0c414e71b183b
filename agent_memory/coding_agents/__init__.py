"""Sets up coding agents to remember, and recalls for them before each turn."""
