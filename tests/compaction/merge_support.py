"""Histories, a scripted model and a loopback provider for the compaction tests."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent_memory.clock import parse_time
from agent_memory.models.chat import Reply
from agent_memory.store.records import Version

GO = "Alex prefers Go."
RUST = "Alex prefers Rust."
FAITHFUL = "Alex prefers Rust. Previously Alex preferred Go."


def versions(*entries):
    """Each entry is (date, text), or (date, text, kind)."""
    return [
        Version(seq, kind[0] if kind else "put", parse_time(day, "at"), text, dated=True)
        for seq, (day, text, *kind) in enumerate(entries, 1)
    ]


GO_TO_RUST = versions(("2025-01-10", GO), ("2026-03-01", RUST))


class ScriptedChat:
    """Gives its answers in turn and repeats the last. A function among them is called for the answer."""

    def __init__(self, *answers):
        self.answers = answers
        self.prompts = []

    def complete(self, messages, max_tokens):
        answer = self.answers[min(len(self.prompts), len(self.answers) - 1)]
        self.prompts.append(messages)
        answer = answer() if callable(answer) else answer
        return Reply(answer) if isinstance(answer, str) else answer


def completion(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return {
        "id": "1",
        "object": "chat.completion",
        "model": "tiny",
        "created": 1,
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
    }


class Provider(ThreadingHTTPServer):
    """Answers with each (status, body) of `responses` in turn and repeats the last. None never answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.responses = [(200, completion(FAITHFUL))]
        self.requests = []
        self.was_asked = threading.Event()
        self.is_closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = server.responses[min(len(server.requests), len(server.responses) - 1)]
        server.requests.append({"path": self.path, "headers": self.headers, "body": request})
        server.was_asked.set()
        if response is None:
            server.is_closing.wait()
            return
        status, body = response
        body = body(request) if callable(body) else body
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("Retry-After-Ms", "5")
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
