"""The command `agent-memory`: a thin layer over `AgentMemory`."""
