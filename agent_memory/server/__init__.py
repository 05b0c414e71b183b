"""The HTTP server: a thin interface to one `AgentMemory`."""
