"""The routes for all that Keyoku's API does not cover. They mirror the Python API."""

from fastapi import APIRouter

from agent_memory.server.native import graph, keys, recall, reflection, store

router = APIRouter()
for part in (keys, recall, graph, reflection, store):
    router.include_router(part.router)
