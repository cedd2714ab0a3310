"""A report as mail."""

import re
from contextlib import suppress
from datetime import datetime
from email.errors import HeaderParseError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid
from pathlib import Path
from typing import TYPE_CHECKING

from loguru import logger

from reachbot import BackendError, File, Recipient, ToolError
from reachbot_domains._wording import one_line
from reachbot_domains.reports.settings import Smtp

if TYPE_CHECKING:
    import aiosmtplib

_SECONDS = 15
_PORTS = {"starttls": 587, "tls": 465, "none": 25}


def address(to: Recipient) -> Address:
    try:
        return Address(one_line(to.name), addr_spec=(to.email or "").strip())
    except (ValueError, IndexError, HeaderParseError):
        raise ToolError(
            "INVALID_ADDRESS",
            {
                "en": f"The e-mail address of {to.name} is not valid. Ask an admin to correct it.",
                "zh": f"{to.name} 的邮箱地址无效，请联系管理员更正。",
            },
        ) from None


def compose(smtp: Smtp | None, to: Recipient, *, subject: str, text: str, file: File, now: datetime) -> EmailMessage:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"] = smtp.sender if smtp else "reach@localhost"
    message["To"] = address(to)
    message["Subject"] = one_line(subject)
    message["Date"] = now
    message["Message-ID"] = make_msgid(domain=message["From"].addresses[0].domain)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text)
    kind, subtype = file.media_type.split("/")
    message.add_attachment(file.content, maintype=kind, subtype=subtype, filename=file.name)
    return message


def write_to_folder(folder: Path, message: EmailMessage, name: str) -> Path:
    path = folder / (re.sub(r"[^\w-]", "-", name) + ".eml")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(message.as_bytes())
    except OSError as error:
        logger.warning("Could not write {}: {}", path, error.strerror)
        raise BackendError(
            "MAIL_FAILED",
            {"en": "The mail folder cannot be written to.", "zh": "无法写入邮件文件夹。"},
            may_have_run=False,
        ) from None
    return path


def _client(smtp: Smtp) -> "aiosmtplib.SMTP":
    import aiosmtplib

    return aiosmtplib.SMTP(
        hostname=smtp.host,
        port=smtp.port or _PORTS[smtp.security],
        username=smtp.username,
        password=smtp.password.get_secret_value() if smtp.password else None,
        oauth_token_generator=smtp.tokens.token if smtp.tokens else None,
        use_tls=smtp.security == "tls",
        start_tls=smtp.security == "starttls",
        cert_bundle=str(smtp.ca_file) if smtp.ca_file else None,
        timeout=_SECONDS,
    )


def _reason(error: Exception) -> str:
    # A server's answer can echo the login, so only its code is shown.
    return f"{type(error).__name__} {getattr(error, 'code', None) or error}"


async def trouble(smtp: Smtp | None) -> str | None:
    """Sign in, send nothing, and say what went wrong."""
    import aiosmtplib

    try:
        if smtp:
            async with _client(smtp):
                pass
    except BackendError:
        return f"the credential {smtp and smtp.credential} got no token"
    except (aiosmtplib.SMTPException, OSError) as error:
        return f"the mail server cannot be used: {_reason(error)}"
    return None


async def send_by_smtp(smtp: Smtp, message: EmailMessage) -> None:
    import aiosmtplib

    client, sending = _client(smtp), False
    try:
        await client.connect()
        sending = True
        await client.send_message(message)
    except aiosmtplib.SMTPRecipientsRefused:
        raise ToolError(
            "ADDRESS_REFUSED", {"en": "The mail server refused that address.", "zh": "邮件服务器拒绝了该收件地址。"}
        ) from None
    except (aiosmtplib.SMTPException, OSError) as error:
        code = getattr(error, "code", None)
        logger.warning("Mail through {} failed: {}", smtp.host, _reason(error))
        refused = code is not None and code >= 400
        raise BackendError(
            "MAIL_FAILED",
            {
                "en": "The mail server is unavailable or refused the mail.",
                "zh": "邮件服务器暂时不可用，或拒绝了这封邮件。",
            },
            may_have_run=sending and not refused,
        ) from None
    else:
        with suppress(aiosmtplib.SMTPException, OSError):  # The mail is accepted, however the goodbye goes.
            await client.quit(timeout=2)
    finally:
        client.close()
