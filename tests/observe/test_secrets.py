import json
from urllib.parse import quote

import pytest

from reachbot._observe import secrets
from reachbot._observe.secrets import hide, scrub, scrub_record


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", secrets._Known())


def test_a_secret_is_masked_however_it_is_spelt():
    hide(secret := 'p@ss/"密码"\\1')
    spellings = [secret, quote(secret, safe=""), json.dumps(secret), repr(secret)]
    assert [scrub(text).strip("'\"") for text in spellings] == ["[hidden]"] * 4


def test_a_secret_inside_another_does_not_uncover_the_rest():
    hide("abcdef")
    hide("abcdef-and-more")
    assert scrub("abcdef-and-more, abcdef") == "[hidden], [hidden]"


def test_very_short_values_are_ignored():
    hide("")
    hide("order")
    assert scrub("an order") == "an order"


def test_short_lived_tokens_are_bounded_and_never_displace_the_configs():
    hide("from-the-config", lasting=True)
    for number in range(2000):
        hide(f"token-{number:04}")
    assert scrub("from-the-config token-0000 token-1999") == "[hidden] token-0000 [hidden]"


@pytest.mark.parametrize(
    "url",
    [
        "redis://:XYZ@cache:6379/0",
        "postgresql://bot:p@XYZ@db/orders",
        "https://hooks.slack.com/actions/T1/2/XYZ",
        "https://oapi.dingtalk.com/robot/sendBySession?session=XYZ",
        "https://qyapi.weixin.qq.com/cgi-bin/aibot/response?response_code=XYZ",
        "https://open.feishu.cn/open-apis/bot/v2/hook/XYZ",
    ],
)
def test_passwords_in_urls_and_reply_urls_are_masked_unasked(url):
    assert "XYZ" not in scrub(f"see {url} now") and scrub(f"see {url} now").endswith(" now")


@pytest.mark.parametrize(
    "text", ["https://example.com:8080/in?token=XYZ", "https://example.com/bot12:XYZ/getMe", "Bearer XYZ45678"]
)
def test_a_reply_keeps_its_links_but_a_log_does_not(text):
    assert scrub(text) == text and "XYZ" not in scrub_record(text)
