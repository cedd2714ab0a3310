from email.message import EmailMessage

import pytest
from pydantic import ValidationError

from reachbot import BackendError
from reachbot._config.credentials import Credential
from reachbot._connectors.signers import token_sources
from reachbot_domains.reports import mail
from reachbot_domains.reports.settings import Smtp
from tests.fakes.business import Business, Issuer
from tests.fakes.smtp import FakeSmtp


def settings(server, folder, credential, /, **changes):
    written = {**server.settings, "password": None, "credential": "m365", **changes}
    context = {"folder": folder, "tokens": token_sources({"m365": Credential(**credential)})}
    return Smtp.model_validate(written, context=context)


async def test_mail_is_sent_with_a_token_from_a_credential(tmp_path):
    message = EmailMessage()
    message["From"], message["To"] = "bot@example.com", "bob@example.com"
    async with FakeSmtp(tmp_path) as server, Business().serving() as login:
        login.on("/token", issuer := Issuer("client-s3cret"))
        server.tokens = issuer.tokens
        grant = {"type": "oauth2", "token_url": f"{login.url}/token", "client_id": "bot"}
        smtp = settings(server, tmp_path, {**grant, "client_secret": "client-s3cret"})
        assert await mail.trouble(smtp) is None
        await mail.send_by_smtp(smtp, message)

        for credential, trouble in [
            ({**grant, "client_secret": "wrong"}, "m365 got no token"),
            ({"type": "bearer", "token": "stale"}, "535"),
        ]:
            smtp = settings(server, tmp_path, credential)
            assert trouble in await mail.trouble(smtp)
            with pytest.raises(BackendError) as caught:
                await mail.send_by_smtp(smtp, message)
            assert not caught.value.may_have_run
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"credential": "other"}, "no oauth2 or bearer"),
        ({"password": "x"}, "no password"),
        ({"security": "none"}, "only over"),
    ],
)
async def test_settings_that_cannot_work_are_refused(tmp_path, changes, message):
    async with FakeSmtp(tmp_path) as server:
        with pytest.raises(ValidationError, match=message):
            settings(server, tmp_path, {"type": "bearer", "token": "t"}, **changes)


def test_unused_it_leaves_the_tools_definitions_as_they_were():
    released = {"host", "port", "security", "sender", "username", "password", "ca_file"}
    assert Smtp(host="mail", sender="bot@example.com").model_dump().keys() == released
