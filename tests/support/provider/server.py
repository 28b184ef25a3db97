"""The provider as a test sees it."""

import json
import selectors
import socket
import sys
import threading
import weakref
from collections import deque
from contextlib import suppress
from socketserver import ThreadingTCPServer

from tests.support.provider.handler import Handler
from tests.support.provider.issued import Issued
from tests.support.provider.replies import Failure, Reply
from tests.support.provider.request import Request
from tests.support.provider.rules import body_failure, key_failure


class Provider:
    """Serves from construction until `close()`. A rejected request uses up no scripted reply."""

    def __init__(self):
        self.key = "sk-loopback-4f9c2e7a1b8d6035"
        self.window = None
        self.default = lambda request: Reply("ok")
        self.requests = []
        self.issued = Issued()
        self._script = deque()
        self._lock = threading.Lock()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": self.key,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.key,
        }

    @property
    def connections_opened(self):
        return self._server.opened

    def close_connections(self):
        """Hang up on every client, as a service does on those that stay idle."""
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def forget_connections(self):
        """The same, but a client learns of it only by sending its next request."""
        self._server.forgotten.update(self._server.connections)

    def script(self, *replies):
        """Queue replies. Each may also be plain text, or a function of the request."""
        self._script.extend(replies)

    def receive(self, wire, body, headers):
        request = Request(wire, {}, headers)
        try:
            request.body = json.loads(body)
            # Half a surrogate pair is valid to Python's parser but not to the services'.
            json.dumps(request.body, ensure_ascii=False).encode()
            request.read_body()
            failure = body_failure(request, self.issued, self.window)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            failure = Failure(400, f"The request body is malformed: {type(error).__name__} {error}")
        failure = key_failure(wire, headers, self.key) or failure
        request.rejected = failure.message if failure else None
        with self._lock:
            reply = failure or (self._script.popleft() if self._script else self.default)
            self.requests.append(request)
        if callable(reply):
            reply = reply(request)
        return request, Reply(reply) if isinstance(reply, str) else reply

    def model_list(self, wire):
        if wire != "messages":
            model = {"id": "gpt-4o-mini", "object": "model", "created": 0, "owned_by": "system"}
            return {"object": "list", "data": [model]}
        name, made = "claude-haiku-4-5", "2026-01-01T00:00:00Z"
        model = {"id": name, "type": "model", "display_name": name, "created_at": made}
        return {"data": [model], "has_more": False, "first_id": name, "last_id": name}

    def close(self):
        """Stop, and raise what went wrong in a handler, such as an assertion in `default`."""
        self._server.stop()
        self.close_connections()
        if self._server.errors:
            raise self._server.errors.pop(0)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    timeout = 0

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), Handler)
        self.provider = provider
        self.connections = weakref.WeakSet()
        self.forgotten = weakref.WeakSet()
        self.opened = 0
        self.errors = []
        self._stopper, self._stopping = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        for each in (self, self._stopping):
            self._selector.register(each, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        """`serve_forever` polls for its end, and every test would wait for the next poll."""
        with self, self._selector, self._stopping:
            while [key.fileobj for key, _ in self._selector.select()] == [self]:
                self.handle_request()

    def stop(self):
        with self._stopper, suppress(OSError):  # it may have been stopped before
            self._stopper.shutdown(socket.SHUT_WR)
        self._thread.join()

    def process_request(self, request, client_address):
        self.opened += 1
        self.connections.add(request)
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        self.errors.append(sys.exception())
