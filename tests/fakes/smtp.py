"""A mail server on loopback: `async with FakeSmtp(folder) as smtp`, then `smtp.settings` and `smtp.received`."""

import asyncio
import base64
import ssl
from email import message_from_bytes, policy

import trustme
from aiosmtpd.smtp import SMTP, AuthResult

USERNAME, PASSWORD = "bot", "mail-s3cret"


class FakeSmtp:
    """Unless `security` is "none", it takes mail only over TLS and after a login."""

    def __init__(self, folder, *, security="starttls"):
        self.received = []
        """Pairs of the envelope's recipients and the parsed message."""
        self.unknown_addresses = set()
        self.tokens = None
        """If set, only XOAUTH2 with the last of these signs in."""
        self.fault = None
        """"refuse" or "hang up" once the mail is read, or "hang up on quit"."""
        self._security = security
        self._ca_file = folder / "smtp-ca.pem"
        self._sessions = []

    async def __aenter__(self):
        authority, self._tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)
        authority.cert_pem.write_to_path(self._ca_file)
        self._server = await asyncio.get_running_loop().create_server(
            self._session, "127.0.0.1", 0, ssl=self._tls if self._security == "tls" else None
        )
        port = self._server.sockets[0].getsockname()[1]
        self.settings = {"host": "127.0.0.1", "port": port, "security": self._security, "sender": "bot@example.com"}
        if self._security != "none":
            self.settings |= {"username": USERNAME, "password": PASSWORD, "ca_file": str(self._ca_file)}
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for session in self._sessions:
            if session.transport:
                session.transport.abort()
        await self._server.wait_closed()

    def _session(self):
        starttls = self._security == "starttls"
        session = SMTP(
            self,
            hostname="mail.test",
            tls_context=self._tls if starttls else None,
            require_starttls=starttls,
            auth_require_tls=self._security != "tls",  # aiosmtpd counts only STARTTLS as TLS.
            authenticator=self._authenticate,
        )
        self._sessions.append(session)
        return session

    def _authenticate(self, server, session, envelope, mechanism, login):
        return AuthResult(
            success=self.tokens is None and (login.login, login.password) == (USERNAME.encode(), PASSWORD.encode()),
            handled=False,
        )

    async def auth_XOAUTH2(self, server, arguments):
        expected = self.tokens and f"user={USERNAME}\x01auth=Bearer {self.tokens[-1]}\x01\x01".encode()
        return AuthResult(success=base64.b64decode(arguments[1]) == expected, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._security != "none" and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address in self.unknown_addresses:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.fault == "refuse":
            return "554 5.7.1 Rejected"
        self.received.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        if self.fault == "hang up":
            server.transport.abort()
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if self.fault == "hang up on quit":
            server.transport.abort()
        return "221 Bye"
