# __SIGNATURE__
name: agent-memory
version: "1.0"
description: Recalls this project's long-term memories before each turn.
provides_hooks:
  - pre_llm_call
