"""Anthropic's memory tool."""

from agent_memory.integrations.extras import needing

with needing("anthropic"):
    from agent_memory.integrations.anthropic.tool import AgentMemoryTool, AsyncAgentMemoryTool

__all__ = ["AgentMemoryTool", "AsyncAgentMemoryTool"]
