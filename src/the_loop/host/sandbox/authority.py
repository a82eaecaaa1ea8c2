"""A certificate authority that only sandboxes trust. With it, the proxy can add a login to an HTTPS registry."""

import datetime
import ipaddress
import re
import ssl
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from the_loop.core.model.hosts import LOOPBACK, Host
from the_loop.host import safe_fs

_ISSUER, _MAKING = "the-loop sandbox", threading.Lock()
_PEM = serialization.Encoding.PEM
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
_USES = ("content_commitment", "key_encipherment", "data_encipherment", "key_agreement", "encipher_only")
_SIGNS = x509.KeyUsage(
    digital_signature=True, key_cert_sign=True, crl_sign=True, decipher_only=False, **dict.fromkeys(_USES, False)
)


class Trust(NamedTuple):
    certificate: bytes  # For the registries' names, with its key.
    bundle: bytes  # Every authority that programs in the sandbox are to trust.
    java_store: bytes  # The same, for Java.


def trust(folder: Path, registries: Iterable[Host], authorities: Iterable[Path]) -> Trust:
    """The authority is kept in `folder`, so that running sandboxes go on trusting it."""
    with _MAKING:
        if not (kept := safe_fs.read(folder, "authority.pem", 1 << 16)):
            safe_fs.write(folder, "authority.pem", kept := _new_authority())
    signer = serialization.load_pem_private_key(kept, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    made = _draft("registry", key, days=365)
    for extension in (
        x509.SubjectAlternativeName([name for host in registries for name in _names(host)]),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        made = made.add_extension(extension, critical=False)
    texts = [kept, *map(_read, [Path(ssl.get_default_verify_paths().openssl_cafile), *authorities])]
    trusted = list(dict.fromkeys(_CERTIFICATE.findall(b"\n".join(texts))))
    return Trust(_signed(made, key, signer), b"\n".join([*trusted, b""]), _java_store(trusted))


def _new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    made = _draft(_ISSUER, key, days=36_500).add_extension(x509.BasicConstraints(True, 0), critical=True)
    return _signed(made.add_extension(_SIGNS, critical=True), key, key)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _names(host: Host) -> list[x509.GeneralName]:
    if host.name == LOOPBACK:
        return [x509.DNSName(LOOPBACK), *_names(Host("127.0.0.1")), *_names(Host("::1"))]
    return [x509.IPAddress(ipaddress.ip_address(host.name)) if host.is_address else x509.DNSName(host.name)]


def _draft(subject: str, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
    names = [x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]) for name in (_ISSUER, subject)]
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    draft = x509.CertificateBuilder(names[0], names[1], key.public_key(), x509.random_serial_number()).not_valid_before(
        start
    )
    draft = draft.not_valid_after(start + datetime.timedelta(days=days))
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _signed(
    draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> bytes:
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return draft.sign(signer, hashes.SHA256()).public_bytes(_PEM) + private


def _java_store(trusted: Iterable[bytes]) -> bytes:
    entries = []
    with warnings.catch_warnings(action="ignore"):  # Some old public authorities break today's rules.
        for number, text in enumerate(trusted):
            with suppress(ValueError):
                entries.append(pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(text), b"%d" % number))
    return pkcs12.serialize_java_truststore(entries, serialization.NoEncryption())
