"""What reports say: in replies, on cards, in mail and in their files."""

import re

from reachbot import Period
from reachbot_domains._wording import Language, Wording, worded_in
from reachbot_domains.orders.periods import has_no_start
from reachbot_domains.orders.replies import DAYS, TO, UP_TO
from reachbot_domains.reports.sales import Sales

_HEADINGS = {
    "summary": ("Summary", "汇总"),
    "by_day": ("By day", "按日"),
    "every_order": ("Orders", "订单明细"),
    "overall": ("Total", "合计"),
    "currency": ("Currency", "币种"),
    "cancelled": ("Left out: cancelled", "未计入：已取消"),
    "unreadable": ("Left out: no amount", "未计入：金额无法读取"),
    "orders": ("Orders", "订单数"),
    "sales": ("Sales", "销售额"),
    "refunded": ("Refunded", "已退款"),
    "net": ("Net", "净额"),
    "id": ("Order", "订单号"),
    "status": ("Status", "状态"),
    "customer": ("Customer", "客户"),
    "total": ("Total", "总额"),
    "region": ("Region", "区域"),
    "placed_at": ("Date", "日期"),
    "tracking": ("Tracking", "物流单号"),
}
HEADINGS: dict[Language, dict[str, str]] = {
    "en": {name: en for name, (en, _) in _HEADINGS.items()},
    "zh": {name: zh for name, (_, zh) in _HEADINGS.items()},
}


def title(sales: Sales, language: Language) -> str:
    name, comma = ("销售报表", "，") if language == "zh" else ("Sales report", ", ")
    language = worded_in(language)
    days = TO[language].join(_days(sales.period)) if sales.period else ""
    if sales.period and has_no_start(sales.period):
        days = f"{UP_TO[language]}{sales.period.last}"
    return comma.join(filter(None, [name, sales.region, days]))


def cover_note(sales: Sales, sender: str, language: Language) -> str:
    amount = f"{sales.total.sales:,.2f} {sales.settings.currency}".rstrip()
    count = sales.figures(sales.total).get("orders")
    if language == "zh":
        orders = "" if count is None else f"订单数 {count}，"
        return f"{sender} 给你发来了{title(sales, language)}。\n{orders}销售额 {amount}，详见附件。"
    orders = "" if count is None else f"Orders: {count}. "
    return f"From {sender}: {title(sales, language)}.\n{orders}Sales: {amount}. See the file."


def file_stem(sales: Sales) -> str:
    days = _days(sales.period) if sales.period else []
    return re.sub(r"[^\w-]+", "-", "_".join(filter(None, ["sales", sales.region, *days])))


def _days(period: Period) -> list[str]:
    return ["up-to" if has_no_start(period) else str(period.first), str(period.last)]


def _scope(of: str) -> Wording:
    """The region and period of `result` or `preview`."""
    en = """\
{{ IT.region ~ ", " if IT.get("region") else "" }}\
{{ "the last 30 days" if IT.default_period else days(IT.period) if IT.period else "all dates" }}"""
    zh = """\
{{ IT.region ~ "，" if IT.get("region") else "" }}\
{{ "最近 30 天" if IT.default_period else days(IT.period) if IT.period else "全部日期" }}"""
    return {"en": DAYS["en"] + en.replace("IT.", f"{of}."), "zh": DAYS["zh"] + zh.replace("IT.", f"{of}.")}


def _table(language: Language) -> str:
    words = HEADINGS[language]
    headings = {name: words[name] for name in ("region", "orders", "sales", "refunded", "net")}
    return (
        f"{{% set headings, overall = {headings}, {words['overall']!r} %}}\n"
        """\
{% set shown = namespace(rows=[]) %}
{% for row in result.regions[:30] + ([] if result.regions | length == 1 else [dict(result.overall, region=overall)]) %}
{% set refunded = {"refunded": row.refunded | money} if "refunded" in row else {} %}
{% set net = {"net": row.net | money} if "net" in row else {} %}
{% set shown.rows = shown.rows + [dict(row, sales=row.sales | money, **dict(refunded, **net))] %}
{% endfor %}
{{ shown.rows | table(headings) }}

"""
    )


_RESULT, _PREVIEW = _scope("result"), _scope("preview")

SALES: Wording = {
    "en": f"**Sales** ({_RESULT['en']})\n\n{{% if result.overall.orders | default(1) %}}\n{_table('en')}"
    + """\
{{ "Amounts are in " ~ result.currency ~ ". " if result.currency else "" }}
{{- "The table has the best 30 regions; the total covers all. " if result.regions | length > 30 else "" }}
{%- else %}
There were no sales. {% endif %}
{{ "Cancelled orders left out: " ~ result.cancelled ~ ". " if result.get("cancelled") else "" }}
{{- "Orders left out for an unreadable amount: " ~ result.unreadable ~ "." if result.get("unreadable") else "" }}""",
    "zh": f"**销售情况**（{_RESULT['zh']}）\n\n{{% if result.overall.orders | default(1) %}}\n{_table('zh')}"
    + """\
{{ "金额单位：" ~ result.currency ~ "。" if result.currency else "" }}
{{- "表中只列出前 30 个区域，合计包含全部。" if result.regions | length > 30 else "" }}
{%- else %}
没有销售记录。{% endif %}
{{ "未计入 " ~ result.cancelled ~ " 个已取消的订单。" if result.get("cancelled") else "" }}
{{- "有 " ~ result.unreadable ~ " 个订单的金额无法读取，未计入。" if result.get("unreadable") else "" }}""",
}

CONFIRM_SEND: Wording = {
    "en": f"Send the sales report ({_PREVIEW['en']}) to "
    + """\
{{ preview.to }} {{ "in chat" if preview.via == "chat" else "at " ~ preview.email }}?
{{- " No mail server is set up, so the mail will only be written to a folder." if preview.via == "folder" else "" }}""",
    "zh": f"确认把销售报表（{_PREVIEW['zh']}）"
    + """\
{{ "通过聊天" if preview.via == "chat" else "" }}发给 {{ preview.to }}
{{- "" if preview.via == "chat" else "（" ~ preview.email ~ "）" }}？
{{- "尚未配置邮件服务器，邮件只会保存到文件夹。" if preview.via == "folder" else "" }}""",
}

SEND: Wording = {
    "en": f"The sales report ({_RESULT['en']}) "
    + """\
{% if result.via == "folder" %}
for {{ result.to }} was not sent, as no mail server is set up. The mail is only saved in a folder for an admin.
{% elif result.via == "email" %}
was mailed to {{ result.to }} at {{ result.email }}.
{% else %}
is on its way to {{ result.to }} in chat.
{% endif %}""",
    "zh": f"销售报表（{_RESULT['zh']}）"
    + """\
{% if result.via == "folder" %}
没有发给 {{ result.to }}，因为尚未配置邮件服务器。邮件只保存在服务器的文件夹中，供管理员查看。
{% elif result.via == "email" %}
已通过邮件发给 {{ result.to }}（{{ result.email }}）。
{% else %}
正通过聊天发给 {{ result.to }}。
{% endif %}""",
}

_NO_CHART: Wording = {
    "en": "\n\nFor a chart too, an admin can install the `charts` extra: `pip install matplotlib`.",
    "zh": "\n\n如需图表，请管理员安装 `charts` 扩展：`pip install matplotlib`。",
}
EXPORT: Wording = {
    "en": "The spreadsheet lists {{ result.exported }} order{{ '' if result.exported == 1 else 's' }}.\n\n"
    + SALES["en"]
    + f"{{% if result.chart == 'not installed' %}}\n{_NO_CHART['en']}{{% endif %}}",
    "zh": "表格中共有 {{ result.exported }} 个订单。\n\n"
    + SALES["zh"]
    + f"{{% if result.chart == 'not installed' %}}\n{_NO_CHART['zh']}{{% endif %}}",
}
