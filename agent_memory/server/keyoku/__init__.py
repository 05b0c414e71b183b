"""The routes of Keyoku's API, with its fields and status codes. `docs/keyoku.md` has the differences."""

from fastapi import APIRouter

from agent_memory.server.keyoku import heartbeat, intake, memories, overview, schedules, teams, watcher

__all__ = ["router"]

router = APIRouter(prefix="/api/v1", tags=["Keyoku"])
for _part in (intake, memories, overview, heartbeat, watcher, schedules, teams):
    router.include_router(_part.router)
