"""Proof that a callback came from WeCom, and its decryption."""

import base64
import hashlib
from collections.abc import Mapping

from reachbot_channels._common.crypto import decrypt_cbc, matches
from reachbot_channels.wecom.settings import AppSettings


def unseal(encrypted: str, query: Mapping[str, str], settings: AppSettings) -> bytes:
    """The message in `encrypted`. Raises `ValueError` unless the query signs it and it is meant for this company."""
    parts = sorted([settings.token.get_secret_value(), query.get("timestamp", ""), query.get("nonce", ""), encrypted])
    signature = hashlib.sha1("".join(parts).encode()).hexdigest()
    if not matches(signature, query.get("msg_signature")):
        raise ValueError("the signature does not match `token`")

    key = base64.b64decode(settings.encoding_aes_key.get_secret_value() + "=")
    try:
        plain = decrypt_cbc(base64.b64decode(encrypted), key=key, iv=key[:16], padded_to=32)
    except ValueError:
        raise ValueError("it does not decrypt with `encoding_aes_key`") from None

    end = 20 + int.from_bytes(plain[16:20])  # 16 random bytes, the length, the message, the receiver
    if plain[end:] != settings.corp_id.encode():
        raise ValueError("it is meant for another `corp_id`")
    return plain[20:end]
