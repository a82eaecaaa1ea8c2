"""The services behind a subscription login, as a company's proxy on loopback that answers for every host itself.

As with the real ones, a refresh token works once, and a refresh ends the access token that it replaces.
"""

import base64
import datetime
import json
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fakes.model import reply

HOSTS = ("api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com", "api.openai.com")
_HOURS = 8 * 3600


class Provider:
    def __init__(self, model, folder):
        self.model, self.authority = model, folder / "authority.pem"
        self.serial, self.expires, self.reused, self.paths = 1, int(time.time()) + _HOURS, 0, []
        self.keys = set()  # API keys that it takes.
        self.delay = 0  # Between using a refresh token up and answering.
        self._lock = threading.Lock()
        provider, tls = self, _certify(self.authority)

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_CONNECT(self):
                self.close_connection = True
                self.send_response(200)
                self.end_headers()
                with suppress(OSError), tls.wrap_socket(self.connection, server_side=True) as inner:
                    Handler(inner, self.client_address, self.server)

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                reply(self, *provider.answer(self.command, self.path, self.headers, body))

            do_GET = do_HEAD = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def access(self):
        account = {"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "plus"}
        claims = {"exp": self.expires, "serial": self.serial, "https://api.openai.com/auth": account}
        parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "made up"))
        return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)

    @property
    def refresh(self):
        return f"made-up-refresh-{self.serial}"

    def answer(self, method, path, headers, body):
        self.paths.append(f"{method} {headers['Host']}{path}")
        if path.endswith("/oauth/token"):
            return self._renew(json.loads(body) if body.startswith(b"{") else dict(parse_qsl(body.decode())))
        if path.endswith("/accounts/check"):  # Codex does not start without it.
            anywhere = dict.fromkeys(("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT")
            return 200, {"accounts": [{"id": "account", **anywhere}]}
        if "/codex/models" in path:  # Codex caches this, which must not keep it from renewing.
            return 200, {"models": []}
        if not path.partition("?")[0].endswith(("/messages", "/responses")):
            return 404, {}
        if method != "POST":
            return 426, {}  # Codex tries a WebSocket first.
        given = headers["x-api-key"] or (headers["Authorization"] or "").removeprefix("Bearer ")
        if given not in self.keys and (given != self.access or time.time() > self.expires):
            return 401, {"type": "error", "error": {"type": "authentication_error", "message": "Token has expired."}}
        return self.model.answer(path, json.loads(body))

    def _renew(self, request):
        with self._lock:
            if request.get("refresh_token") != self.refresh:
                self.reused += bool(request.get("refresh_token"))
                return 400, {"error": "invalid_grant"}
            self.serial, self.expires = self.serial + 1, int(time.time()) + _HOURS
            tokens = {"access_token": self.access, "id_token": self.access, "refresh_token": self.refresh}
            time.sleep(self.delay)
            return 200, tokens | {"expires_in": _HOURS, "scope": "user:inference user:profile"}


def _certify(authority):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    day, pem = datetime.timedelta(days=1), serialization.Encoding.PEM

    def signed(name, *extensions):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "Authority"))
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(key, hashes.SHA256()).public_bytes(pem)

    signing = x509.KeyUsage(*[False] * 5, True, True, False, False)
    identity = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    authority.write_bytes(signed("Authority", x509.BasicConstraints(True, None), signing, identity))
    issued_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    chain = authority.with_name("provider.pem")
    chain.write_bytes(signed("Provider", x509.SubjectAlternativeName(map(x509.DNSName, HOSTS)), issued_by) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain)
    return tls
