"""The routes for all that Keyoku's API does not cover. They mirror the Python API."""

from fastapi import APIRouter

from agent_memory.server.native import callers, graph, keys, overviews, recall, reflection, store, timelines

PARTS = (keys, timelines, recall, graph, reflection, overviews, store, callers)

router = APIRouter()
for part in PARTS:
    router.include_router(part.router)
