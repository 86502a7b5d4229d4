"""The head's HTTP server."""

from __future__ import annotations

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from . import apis
from .mesh import StepFailed
from .model import CONTEXT, Generation, Model
from .text import identify, render, split

_APIS = {"/v1/chat/completions": apis.chat, "/v1/completions": apis.completions, "/v1/responses": apis.responses}


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, port: int, model: Model) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.model = model

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would look up this host's name, which can take many seconds.


class Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client went away
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self._reply(200, {"data": [{"id": "toy", "owned_by": "toy", "max_model_len": CONTEXT}]})
        else:
            self._reply(200 if self.path == "/health" else 404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/tokenize" and self.path not in _APIS:
            return self._reply(404, _error("no such route"))
        try:
            request = json.loads(body)
            prompt = render(request)
            limit = int(request.get("max_tokens") or request.get("max_output_tokens") or 256)
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._reply(400, _error("this is not a request that the toy understands"))
        if self.path == "/tokenize":
            tokens = [identify(token) for token in split(prompt)]
            return self._reply(200, {"count": len(tokens), "tokens": tokens, "max_model_len": CONTEXT})
        salt, endless = str(request.get("cache_salt")), bool(request.get("ignore_eos"))
        generation = Generation(self.server.model, prompt, limit, salt=salt, endless=endless)
        if len(generation.rows) >= CONTEXT:
            return self._reply(400, _error(f"the maximum context length is {CONTEXT} tokens"))
        events = _APIS[self.path](generation, bool(request.get("logprobs")))
        return self._stream(events) if request.get("stream") else self._whole(events)

    def _stream(self, events: apis.Events) -> None:
        self._begin(200, "text/event-stream")
        try:
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        except StepFailed as error:
            self.wfile.write(f"data: {json.dumps(_error(str(error)))}\n\n".encode())
        if self.path != "/v1/responses":
            self.wfile.write(b"data: [DONE]\n\n")

    def _whole(self, events: apis.Events) -> None:
        try:
            while True:
                next(events)
        except StopIteration as end:
            self._reply(200, end.value)
        except StepFailed as error:
            self._reply(500, _error(str(error)))

    def _reply(self, status: int, document: object) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(document).encode())

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()


def _error(message: str) -> apis.Document:
    return {"error": {"message": message, "type": "toy_error"}}
