"""A loopback MCP server with its own OAuth issuer, which checks PKCE and rotates its tokens."""

import json
import secrets
import threading
from base64 import urlsafe_b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class OAuthServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.access = self.refresh = self.challenge = None
        self.grants = []
        self.denies = False
        self.guards = ""  # only a request that holds this text needs a token
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url, target = self.server, self.server.url, urlsplit(self.path)
        if target.path.startswith("/.well-known/oauth-protected-resource"):
            self._send(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        elif target.path == "/.well-known/oauth-authorization-server":
            paths = {"authorization": "authorize", "token": "token", "registration": "register"}
            found = {f"{kind}_endpoint": f"{url}/{path}" for kind, path in paths.items()}
            found |= {"issuer": url, "code_challenge_methods_supported": ["S256"]}
            self._send(200, found | {"response_types_supported": ["code"]})
        elif target.path == "/authorize":
            query = dict(parse_qsl(target.query))
            server.challenge = query["code_challenge"]
            answer = {"error": "access_denied"} if server.denies else {"code": "the-code"}
            back = urlencode(answer | {"state": query["state"]})
            self._send(302, {}, Location=f"{query['redirect_uri']}?{back}")
        else:
            self._send(405, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        bearer = f"Bearer {self.server.access}"
        if self.path == "/register":
            self._send(201, json.loads(body) | {"client_id": "a-client"})
        elif self.path == "/token":
            self._token(dict(parse_qsl(body)))
        elif self.server.guards in body and self.headers["Authorization"] != bearer:
            self._send(401, {}, **{"WWW-Authenticate": "Bearer"})
        else:
            self._mcp(json.loads(body))

    def _token(self, form):
        server = self.server
        proof = urlsafe_b64encode(sha256(form.get("code_verifier", "").encode()).digest())
        is_proved = proof.decode().rstrip("=") == server.challenge
        if not is_proved and form.get("refresh_token", "") != server.refresh:
            return self._send(400, {"error": "invalid_grant"})
        server.grants.append(form["grant_type"])
        server.access, server.refresh = secrets.token_hex(), secrets.token_hex()
        tokens = {"access_token": server.access, "refresh_token": server.refresh}
        return self._send(200, tokens | {"token_type": "Bearer", "expires_in": 3600})

    def _mcp(self, message):
        if "id" not in message:
            return self._send(202, {})
        result = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "tracker", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
            "tools/call": {
                "content": [{"type": "text", "text": "Closed ones are left out."}],
                "structuredContent": {"open": 42},
            },
        }.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        return self._send(200, {"jsonrpc": "2.0", "id": message["id"], **answer})

    def _send(self, status, value, **headers):
        body = json.dumps(value).encode()
        self.send_response(status)
        headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, text in headers.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
