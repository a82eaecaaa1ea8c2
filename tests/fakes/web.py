"""A web site and a company's proxy, each on loopback."""

import datetime
import ipaddress
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class _Serving:
    def _serve(self, server):
        self._server, self.port = server, server.server_address[1]
        server.daemon_threads, server.handle_error = True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Website(_Serving):
    """Serves `pages` by path, and "hello" at `/`. It echoes what is posted. With a `login`, it serves nobody else."""

    def __init__(self, tls=None, login=None):
        self.pages, self.requests, self.connections = {"/": b"hello"}, [], 0
        self.posted, site = [], self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def setup(self):
                site.connections += 1
                super().setup()

            def do_GET(self):
                site.requests.append((self.command, self.path, self.headers))
                site.posted += filter(None, [sent := self.body()])
                body = sent or site.pages.get(self.path)
                status = 401 if login and self.headers["Authorization"] != login else 404 if body is None else 200
                body = body if status == 200 else b""
                self.send_response(status)
                self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_POST = do_PUT = do_HEAD = do_GET

            def body(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                while self.headers["Transfer-Encoding"] and (chunk := self.chunk()):
                    body += chunk
                return body

            def chunk(self):
                return self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]

            def log_message(self, *_):
                pass

        server = type("Server", (ThreadingHTTPServer,), {"request_queue_size": 128})(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        self._serve(server)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def paths(self):
        return [path for _, path, _ in self.requests]


class CompanyProxy(_Serving):
    """Speaks HTTP and SOCKS 5. Whatever host is asked for, it leads to one loopback port."""

    def __init__(self, port):
        self.asked = []  # Each request's head, or for SOCKS the login and the host.
        proxy = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                first = self.socks() if self.rfile.peek(1)[:1] == b"\x05" else self.http()
                with socket.create_connection(("127.0.0.1", port)) as onward:
                    onward.sendall(first)
                    threading.Thread(target=_pour, args=(self.rfile.read1, onward), daemon=True).start()
                    _pour(onward.recv, self.connection)

            def http(self):
                head = b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n"
                proxy.asked.append(head.decode())
                if head.startswith(b"CONNECT"):
                    return self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n") and b""
                method, url, rest = head.split(b" ", 2)
                return b"%s /%s %s" % (method, url.split(b"/", 3)[3], rest)

            def socks(self):
                def sized():
                    return self.rfile.read(self.rfile.read(1)[0]).decode()

                assert self.rfile.read(3) == b"\x05\x01\x02"
                self.wfile.write(b"\x05\x02")
                login = self.rfile.read(1) and f"{sized()}:{sized()}"
                self.wfile.write(b"\x01\x00")
                assert self.rfile.read(4) == b"\x05\x01\x00\x03"
                proxy.asked.append(f"{login}@{sized()}:{int.from_bytes(self.rfile.read(2))}")
                return self.wfile.write(b"\x05\x00\x00\x01" + bytes(6)) and b""

        self._serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


def _pour(read, to):
    with suppress(OSError, ValueError):
        while data := read(65536):
            to.sendall(data)
        to.shutdown(socket.SHUT_WR)


def company_tls(folder, *names):
    """A server's context for these names and for 127.0.0.1, and the file of the authority that signed it."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("Company", "site")}
    now, pem = datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM

    def signed(subject, extension):
        issuer, own = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Company", subject))
        days = [now + datetime.timedelta(days=count) for count in (-1, 2)]
        draft = x509.CertificateBuilder(issuer, own, keys[subject].public_key(), x509.random_serial_number(), *days)
        draft = draft.add_extension(extension, subject == "Company")
        return draft.sign(keys["Company"], hashes.SHA256()).public_bytes(pem)

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "company.pem").write_bytes(signed("Company", x509.BasicConstraints(True, None)))
    covered = [*map(x509.DNSName, names), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    key = keys["site"].private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "site.pem").write_bytes(signed("site", x509.SubjectAlternativeName(covered)) + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "site.pem")
    return context, folder / "company.pem"
