"""Telling Telegram's requests from anyone else's. They carry no signature, only the secret that was registered."""

import hmac

from aiohttp import web
from pydantic import SecretStr


def is_from_telegram(request: web.Request, secret: SecretStr | None) -> bool:
    given = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
    return secret is not None and given.isascii() and hmac.compare_digest(given, secret.get_secret_value())
