"""Telling Telegram's requests from anyone else's. They carry no signature, only the secret that was registered."""

from aiohttp import web
from pydantic import SecretStr

from reachbot_channels._common.crypto import matches


def is_from_telegram(request: web.Request, secret: SecretStr | None) -> bool:
    given = request.headers.get("X-Telegram-Bot-Api-Secret-Token")
    return secret is not None and matches(secret.get_secret_value(), given)
