"""Agent Memory behind the interfaces of agent frameworks. Each needs the extra of its name."""
