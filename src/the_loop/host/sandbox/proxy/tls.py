"""The two things that the proxy does with a client's TLS."""

import ssl
from contextlib import suppress
from functools import cache

from the_loop.host.sandbox.proxy.messages import Malformed, Peer

_HANDSHAKE, _HELLO_BYTES = b"\x16", 1 << 16


def greeting(client: Peer) -> tuple[bytes, str]:
    """The client's first bytes, and the site that they ask for. Many sites share one address."""
    data = client.reader.read1(_HELLO_BYTES)
    if not data.startswith(_HANDSHAKE):
        return data, ""
    asked: list[str] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _link, name, _context: asked.append(name or "")
    reading, more = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True), data
    with suppress(ssl.SSLError):  # With no certificate, the handshake fails once the greeting has been read.
        while more and len(data) < _HELLO_BYTES:
            incoming.write(more)
            with suppress(ssl.SSLWantReadError):
                reading.do_handshake()
            data += (more := client.reader.read1(_HELLO_BYTES))
    if not asked:
        raise Malformed("the TLS greeting cannot be read")
    return data, asked[0]


def answered(client: Peer, certificate: str) -> Peer:
    """Stand in for a registry, with a certificate that only the sandbox trusts."""
    client.reader.close()
    return Peer(_standing_in(certificate).wrap_socket(client.link, server_side=True))


@cache
def _standing_in(certificate: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context
