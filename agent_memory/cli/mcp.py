"""The command that serves the store to an MCP client."""

import sys
from argparse import Namespace

from agent_memory import InvalidInputError, SemanticCompactor
from agent_memory.cli.command import CHAT, Result, argument, command, compactor_of, opened


@command(
    "mcp",
    argument("--read-only", action="store_true", help="offer no tool that writes"),
    argument("--allow-delete", action="store_true", help="also offer a tool that deletes a key"),
    argument("--merge", action="store_true", help="merge histories, with the model if one is named"),
    *CHAT,
)
def mcp(args: Namespace) -> Result:
    """Serve the store to an MCP client, over standard input and output."""
    if args.read_only and (args.allow_delete or args.merge):
        raise InvalidInputError("--read-only goes with neither --allow-delete nor --merge")
    compactor = (compactor_of(args) or SemanticCompactor(provider="local")) if args.merge else None
    writes = not args.read_only
    with opened(args, create=writes, compactor=compactor, uses_models=writes) as memory:
        from agent_memory.mcp_server.server import serve_stdio

        if sys.stdin.isatty():
            print(
                "Waiting for an MCP client, which should start this command. Ctrl-D ends it.", file=sys.stderr
            )
        serve_stdio(memory, read_only=args.read_only, allow_delete=args.allow_delete)
    return Result(None, "")
