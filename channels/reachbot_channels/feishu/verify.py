"""Proof that a webhook request came from Feishu.

The SDK's dispatcher is not used: it accepts unsigned and unencrypted bodies, and takes seconds to import.
"""

import base64
import hashlib
from collections.abc import Mapping

from reachbot_channels._common.crypto import decrypt_cbc, matches
from reachbot_channels._common.payloads import Payload
from reachbot_channels.feishu.parse import Envelope


class _EncryptedEvent(Payload):
    encrypt: str


def unseal(headers: Mapping[str, str], body: bytes, *, encrypt_key: str, token: str) -> Envelope:
    """Raises `ValueError` unless the body is encrypted, holds the token and, if it is no URL check, is signed."""
    envelope = Envelope.parse(decrypt(_EncryptedEvent.parse(body).encrypt, encrypt_key))
    prefix = headers.get("X-Lark-Request-Timestamp", "") + headers.get("X-Lark-Request-Nonce", "") + encrypt_key
    signature = hashlib.sha256(prefix.encode() + body).hexdigest()
    if not (envelope.is_url_check or matches(signature, headers.get("X-Lark-Signature"))):
        raise ValueError("the signature does not match")
    if not matches(token, envelope.header.token or envelope.token):
        raise ValueError("the verification token does not match")
    return envelope


def decrypt(encrypted: str, encrypt_key: str) -> bytes:
    data = base64.b64decode(encrypted)
    return decrypt_cbc(data[16:], key=hashlib.sha256(encrypt_key.encode()).digest(), iv=data[:16], padded_to=16)
