"""A `BaseStore` for LangGraph."""

from agent_memory.integrations.extras import needing

with needing("langgraph"):
    from agent_memory.integrations.langgraph.store import AgentMemoryStore

__all__ = ["AgentMemoryStore"]
