"""Commands that run the HTTP server and look after its tokens."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING

from agent_memory import InvalidInputError, SemanticCompactor, config_file, plain
from agent_memory.cli import output
from agent_memory.cli.command import CHAT, NotFoundError, Result, argument, command, compactor_of, opened

if TYPE_CHECKING:
    from agent_memory.server.access import Service

_MIB = 1024 * 1024
_MAX_WORKERS = 256


@command(
    "serve",
    argument("--port", type=int, default=18900, help="default: 18900; 0 takes a free one"),
    argument("--host", metavar="ADDRESS", default="127.0.0.1", help="default: 127.0.0.1, this machine only"),
    argument("--allow-host", metavar="NAME", action="append", default=[], help="also answer to this name"),
    argument("--allow-origin", metavar="URL", action="append", default=[], help="let this web page call it"),
    argument("--token-file", metavar="FILE", help="default: ~/.config/agent-memory/token"),
    argument("--workers", metavar="N", type=int, default=1, help="processes that serve (default: 1)"),
    argument("--max-body", metavar="MIB", type=int, default=1, help="the largest request (default: 1)"),
    argument("--merge", action="store_true", help="merge histories, with the model if one is named"),
    *CHAT,
)
def serve(args: Namespace) -> Result:
    """Serve the store over HTTP, until SIGTERM or Ctrl-C."""
    from agent_memory.server import inspector
    from agent_memory.server.app import create_app
    from agent_memory.server.main_token import main_token
    from agent_memory.server.running import Server, is_loopback, listen, url_of
    from agent_memory.server.workers import helping

    if (args.namespace, args.agent) != (None, None):
        raise InvalidInputError(
            "serve takes no --namespace or --agent. `agent-memory token` sets such limits."
        )
    if args.oversee or args.audience is not None:
        raise InvalidInputError("serve takes no --oversee or --audience. Each request says who calls.")
    if args.max_body < 1:
        raise InvalidInputError("--max-body must be at least 1")
    if not 1 <= args.workers <= _MAX_WORKERS:
        raise InvalidInputError(f"--workers must be from 1 to {_MAX_WORKERS}")
    default_file = config_file.folder() / "token"
    secret, source = main_token(Path(args.token_file or default_file).expanduser())

    def run(listener: socket, on_start: Callable[["Service"], object] = lambda _: None) -> None:
        compactor = (compactor_of(args) or SemanticCompactor(provider="local")) if args.merge else None
        with opened(args, create=True, compactor=compactor, uses_models=True) as memory:
            sites = {"hosts": args.allow_host, "origins": args.allow_origin, "workers": args.workers}
            app = create_app(memory, secret, max_body_bytes=args.max_body * _MIB, **sites)
            Server(app).run_until_signalled(listener, lambda: on_start(app.state.service))

    def announce(service: "Service") -> None:
        begin_workers()
        if not is_loopback(listener):
            print("Other machines can connect, and nothing is encrypted. Use a TLS proxy.", file=sys.stderr)
        memory, url = service.memory, url_of(listener)
        data = {
            "url": url,
            "store": memory.path,
            "token_from": source,
            "inspector": inspector.link(service, url),
        }
        text = f"Serving {memory.path} at {url}, with docs at {url}/docs. The token is in {source}."
        text += f"\nInspector: {data['inspector']}"
        print(plain.to_json(data, None) if args.json else text, flush=True)

    with (
        listen(args.host, args.port) as listener,
        helping(args.workers - 1, listener, run) as begin_workers,
    ):
        run(listener, announce)
    return Result({"stopped": True}, "Stopped.")


@command(
    "token",
    argument("--unlimited", action="store_true", help="limit it to no namespace and no agent"),
    argument("--label", default="", help="what it is for"),
)
def token(args: Namespace) -> Result:
    """Make a token for the server, limited to --namespace, --agent or both. It is shown only once."""
    from agent_memory.server.tokens import Tokens

    if args.unlimited == (args.namespace is not None or args.agent is not None):
        raise InvalidInputError("give --namespace, --agent or both, or else --unlimited")
    if (args.visibility, args.audience) != (None, None):
        raise InvalidInputError("a token cannot be limited to a visibility or an audience")
    with opened(args, create=True) as memory:
        secret, grant = Tokens(memory).create(args.namespace, args.agent, args.label)
    return Result({"token": secret, **plain.fields_in(grant)}, secret)


@command("tokens", argument("--revoke", metavar="ID", help="end this one instead, in every running server"))
def tokens(args: Namespace) -> Result:
    """List the tokens that `token` has made."""
    from agent_memory.server.tokens import Tokens

    with opened(args) as memory:
        if args.revoke is not None:
            if not Tokens(memory).revoke(args.revoke):
                raise NotFoundError("no token has that id. `agent-memory tokens` lists them.")
            return Result({"id": args.revoke, "revoked": True}, f"Revoked {args.revoke}.")
        grants = Tokens(memory).list()
    rows = [
        [each.id, each.namespace or "any", each.agent or "any", each.created_at, each.label]
        for each in grants
    ]
    return Result({"tokens": grants}, output.table(["ID", "NAMESPACE", "AGENT", "CREATED", "LABEL"], rows))
