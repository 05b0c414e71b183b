"""The parts of `AgentMemory`. They check input before anything changes."""
