"""The asyncio API. Each call runs its namesake of the blocking API on a thread."""
