import socket
import subprocess
import sys
from email import message_from_bytes, policy
from io import BytesIO

import pytest
from loguru import logger
from openpyxl import load_workbook

from reachbot_domains.reports import handlers
from tests.domains.harness import refusal
from tests.fakes.smtp import PASSWORD, FakeSmtp

ROWS = (
    {"amount": "1000.10", "refunded": "0.10"},
    {"amount": "0.20", "area": "EAST"},
    {"amount": "50", "area": "West", "state": "done"},
    {"amount": "999", "state": "VOID", "refunded": "999"},
    {"amount": None},
    {"amount": "7", "placed": "2026-02-13"},
)


@pytest.fixture
def reports_with(sqlite, start):
    sqlite.fill(*ROWS)
    return lambda **settings: start(reports=settings, orders=sqlite.settings())


def sheets(content):
    return {sheet.title: list(sheet.values) for sheet in load_workbook(BytesIO(content))}


async def test_sales_leave_out_cancelled_orders_and_name_the_default_period(db, start):
    db.fill(*ROWS)
    reports = await start(reports={}, orders=db.settings())
    assert await reports.reply("sales") == (
        "**Sales** (the last 30 days)\n\n"
        "| Region | Orders | Sales | Refunded | Net |\n| --- | --- | --- | --- | --- |\n"
        "| East | 2 | 1,000.30 | 0.10 | 1,000.20 |\n| West | 1 | 50.00 | 0.00 | 50.00 |\n"
        "| Total | 3 | 1,050.30 | 0.10 | 1,050.20 |\n\n"
        "Amounts are in USD. Cancelled orders left out: 1. Orders left out for an unreadable amount: 1."
    )
    assert (await reports.call("sales", period="上个月"))["overall"]["sales"] == 7
    reports.ctx.language = "zh"
    assert await reports.reply("sales", period="昨天", region="西区") == (
        "**销售情况**（West，2026-03-14 至 2026-03-14）\n\n没有销售记录。"
    )


async def test_a_negative_refund_does_not_raise_the_net(sqlite, start):
    sqlite.fill({"amount": "100", "refunded": "-30"}, {"amount": "50"})
    report = await (await start(reports={}, orders=sqlite.settings())).call("sales")
    assert (report["overall"]["net"], report["unreadable"]) == (50, 1)


async def test_reports_follow_the_named_orders_and_what_they_map(sqlite, start):
    sqlite.fill(*ROWS)
    shop = sqlite.settings(use="orders", columns={"id": "order_no", "total": "amount"})
    reports = await start(reports={"orders": "shop"}, shop=shop)
    assert not reports.tools["sales"].properties
    assert "(all dates)\n\n| Region | Orders | Sales |\n| --- | --- | --- |\n| Total | 5 | 2,056.30 |" in (
        await reports.reply("sales")
    )
    assert not (await start(reports={}, orders=sqlite.settings(columns={"id": "order_no"}))).offered
    with pytest.raises(ValueError, match="none called 'orders'"):
        await start(reports={}, shop=shop)


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
async def test_a_report_is_mailed_in_the_recipients_language(reports_with, tmp_path, security):
    async with FakeSmtp(tmp_path, security=security) as smtp:
        reports = await reports_with(smtp=smtp.settings)
        assert await reports.card("send", to="wang", region="West") == (
            "Send the sales report (West, the last 30 days) to 王芳 at wang@example.com?"
        )
        assert await reports.tools["send"].check_domain() is None
        assert not smtp.received
        assert "was mailed to 王芳" in await reports.reply("send", to="wang", region="West")
    [(recipients, mail)] = smtp.received
    assert recipients == ["wang@example.com"]
    assert mail["Subject"] == "销售报表，West，2026-02-14 至 2026-03-15"
    assert "Alice Chen" in mail.get_body().get_content()
    [file] = mail.iter_attachments()
    assert sheets(file.get_content())["汇总"][1:3] == [("West", 1, 50, 0, 50), ("合计", 1, 50, 0, 50)]


async def test_a_mail_failure_says_whether_the_mail_may_have_gone(reports_with, tmp_path):
    async with FakeSmtp(tmp_path) as smtp:
        reports = await reports_with(smtp=smtp.settings)
        for smtp.fault, may_have_run in {"refuse": False, "hang up": True}.items():
            assert (await refusal(reports.call("send", to="bob"))).may_have_run is may_have_run
        smtp.fault = "hang up on quit"
        assert (await reports.call("send", to="bob"))["via"] == "email"
        smtp.unknown_addresses.add("bob@example.com")
        assert (await refusal(reports.call("send", to="bob"))).code == "ADDRESS_REFUSED"


async def test_nothing_is_mailed_without_a_trusted_server_and_a_login(reports_with, tmp_path):
    logged = []
    sink = logger.add(logged.append)
    async with FakeSmtp(tmp_path, security="none") as plain, FakeSmtp(tmp_path) as smtp:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            for changes in (
                {"password": f"not-{PASSWORD}"},
                {"ca_file": None},
                {"port": plain.settings["port"]},
                {"port": closed.getsockname()[1]},
            ):
                reports = await reports_with(smtp=smtp.settings | changes)
                assert (await refusal(reports.call("send", to="bob"))).may_have_run is False
                logged.append(await reports.tools["send"].check_domain())
                assert "the mail server cannot be used" in logged[-1]
    logger.remove(sink)
    assert smtp.received == plain.received == []
    assert len(logged) >= 8
    assert PASSWORD not in "".join(logged)


async def test_with_a_folder_the_mail_is_written_there_and_the_reply_says_so(reports_with, tmp_path):
    reports = await reports_with(mail_folder="mail")
    assert "only be written to a folder" in await reports.card("send", to="bob", via="email")
    reply = await reports.reply("send", to="bob", via="email", region="East\nBcc: other@example.com")
    [path] = (tmp_path / "mail").iterdir()
    assert "was not sent" in reply
    assert path.name not in reply
    mail = message_from_bytes(path.read_bytes(), policy=policy.default)
    assert (mail["To"], mail["Bcc"]) == ("Bob Miller <bob@example.com>", None)
    assert str(tmp_path) not in str(await reports.call("send", to="wang"))


async def test_chat_is_used_when_asked_for_or_when_mail_cannot_go(reports_with):
    with_mail, without = await reports_with(mail_folder="mail"), await reports_with()
    await with_mail.call("send", to="bob", via="私信")
    await with_mail.call("send", to="sales")
    await with_mail.call("send", to="bob")
    await without.call("send", to="bob")
    assert [to for to, _, _ in with_mail.ctx.sent + without.ctx.sent] == ["bob", "sales", "bob", "bob"]
    [(_, text, [file])] = without.ctx.sent
    assert "1,050.30 USD" in text
    assert file.name == "sales_2026-02-14_2026-03-15.xlsx"


@pytest.mark.parametrize(
    ("settings", "arguments", "reason"),
    [
        ({}, {"to": "wang"}, "no mail server is set up, and I cannot reach them in chat"),
        ({"mail_folder": "mail"}, {"to": "ghost"}, "they have no e-mail address, and I cannot reach them in chat"),
        ({"mail_folder": "mail"}, {"to": "wang", "via": "chat"}, "王芳: I cannot reach them in chat."),
        ({"mail_folder": "mail"}, {"to": "sales", "via": "email"}, "sales: they have no e-mail address."),
        ({"mail_folder": "mail"}, {"to": "typo"}, "is not valid"),
    ],
)
async def test_an_unreachable_recipient_is_refused_before_the_card(reports_with, settings, arguments, reason):
    reports = await reports_with(**settings)
    assert reason in str(await refusal(reports.preview("send", **arguments)))


async def test_an_export_lists_the_regions_orders_as_text_with_a_chart(sqlite, start):
    region = r"$\frac$ 东"
    buyers = ["=1+1", "#N/A", "007", "bell\a"]
    sqlite.fill(*({"buyer": buyer, "area": region} for buyer in buyers), {})
    reports = await start(reports={}, orders=sqlite.settings())
    assert (await reports.reply("export", region=region)).startswith("The spreadsheet lists 4 orders.")
    book, chart = reports.ctx.files
    customers = load_workbook(BytesIO(book.content))["Orders"]["C"][1:]
    assert [(cell.value, cell.data_type) for cell in customers] == [(text.strip("\a"), "s") for text in buyers]
    assert chart.content.startswith(b"\x89PNG")
    assert len(reports.ctx.steps) == 2


async def test_without_matplotlib_the_spreadsheet_still_comes(reports_with, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    reports = await reports_with()
    assert "pip install matplotlib" in await reports.reply("export")
    [book] = reports.ctx.files
    assert len(sheets(book.content)["Orders"]) == 1 + 5


async def test_an_export_past_the_limit_is_refused(reports_with, monkeypatch):
    monkeypatch.setattr(handlers, "MAX_EXPORTED", 4)
    reports = await reports_with()
    assert (await refusal(reports.call("export"))).code == "REPORT_TOO_LARGE"
    assert not reports.ctx.files


def test_heavy_libraries_wait_until_they_are_used():
    code = "import sys, reachbot_domains.reports; print({'openpyxl', 'matplotlib', 'aiosmtplib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
