"""Temporal keeps all that passes through it, so it is given nothing that it can read or forge."""

import hashlib
import os
import zlib
from typing import TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from the_loop.core.model.ports import Refused

T = TypeVar("T")

LIMIT = 1_900_000  # Temporal refuses a payload of 2 MB.
_NONCE = 12


class Seal:
    """Known to the coordinator and one worker. It is good for one workflow, and says which way a message goes."""

    def __init__(self, worker_token: str, key: str) -> None:
        self._cipher, self._key = AESGCM(hashlib.sha256(f"seal {worker_token}".encode()).digest()), key

    def close(self, message: object) -> bytes:
        packed, nonce = zlib.compress(msgspec.json.encode(message), 3), os.urandom(_NONCE)
        if len(packed) > LIMIT:
            raise Refused(
                f"Over {LIMIT / 1e6} MB, even compressed, would have to pass between the coordinator and the worker. "
                "Keep large files out of the spec folder and the diff."
            )
        return nonce + self._cipher.encrypt(nonce, packed, self._purpose(type(message)))

    def open(self, sealed: bytes, kind: type[T]) -> T:
        try:
            packed = self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], self._purpose(kind))
        except (InvalidTag, ValueError):
            raise Refused("The worker's token was replaced while this was under way. Try again.") from None
        return msgspec.json.decode(zlib.decompress(packed), type=kind)

    def _purpose(self, kind: type) -> bytes:
        return f"{kind.__name__} {self._key}".encode()
