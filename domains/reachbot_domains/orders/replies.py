"""The orders tools' replies and cards. An unmapped field is undefined in them, and an empty one None."""

from reachbot_domains._wording import Wording
from reachbot_domains.orders.periods import NO_START

STATUS_IN_CHINESE = {"pending": "待发货", "shipped": "已发货", "delivered": "已送达", "cancelled": "已取消"}

UP_TO: Wording = {"en": "all dates up to ", "zh": "全部日期，截至 "}
TO: Wording = {"en": " to ", "zh": " 至 "}

_EN = "{% set statuses = {} %}\n"
_ZH = f"{{% set statuses = {STATUS_IN_CHINESE} %}}\n"
_DAYS = """\
{%% macro days(period) %%}{{ %r ~ period[12:] if period[:10] <= "%s" else period | replace("..", %r) }}{%% endmacro %%}
"""
DAYS: Wording = {language: _DAYS % (UP_TO[language], NO_START, TO[language]) for language in ("en", "zh")}
"""The macro `days`, which words a period."""
_LISTED = """\
{% set listed = namespace(rows=[]) %}
{% for order in result.orders %}
{% set status = {"status": statuses.get(order.status, order.status)} if order.status is string else {} %}
{% set total = {"total": order.total | money(order.currency)} if order.total is number else {} %}
{% set listed.rows = listed.rows + [dict(order, **dict(status, **total))] %}
{% endfor %}
{% set filters = result.filters %}
{% set filters = dict(filters, status=statuses[filters.status]) if statuses and "status" in filters else filters %}
"""

GET: Wording = {
    "en": """\
Order **{{ result.id }}**{{ " is " ~ result.status if result.status is string else "" }}.

{% if result.customer is string %}
- Customer: {{ result.customer }}
{% endif %}
{% if result.total is number %}
- Total: {{ result.total | money(result.currency) }}
{% endif %}
{% if result.refunded is number and result.refunded %}
- Refunded: {{ result.refunded | money(result.currency) }}
{% endif %}
{% for field, label in [("region", "Region"), ("placed_at", "Placed"), ("tracking", "Tracking")] if result.get(field) %}
- {{ label }}: {{ result[field] }}
{% endfor %}""",
    "zh": _ZH
    + """\
订单 **{{ result.id }}**
{{- " 当前状态：" ~ statuses.get(result.status, result.status) ~ "。" if result.status is string else "" }}

{% if result.customer is string %}
- 客户：{{ result.customer }}
{% endif %}
{% if result.total is number %}
- 总额：{{ result.total | money(result.currency) }}
{% endif %}
{% if result.refunded is number and result.refunded %}
- 已退款：{{ result.refunded | money(result.currency) }}
{% endif %}
{% for field, label in [("region", "区域"), ("placed_at", "下单日期"), ("tracking", "物流单号")] if result.get(field) %}
- {{ label }}：{{ result[field] }}
{% endfor %}""",
}

LIST: Wording = {
    "en": _EN
    + DAYS["en"]
    + _LISTED
    + """\
{{ result.total or "No" }} order{{ "" if result.total == 1 else "s" }}
{%- for name, value in filters.items() %}
{{ " with" if loop.first else "," }} {{ name }} {{ days(value) if name == "period" else value }}
{%- endfor %}.

{% if result.orders %}
{{ listed.rows | table({"id": "Order", "status": "Status", "customer": "Customer", "total": "Total",
                        "region": "Region", "placed_at": "Placed"}) }}

{% endif %}
{% if result.total and result.page > result.pages %}
There is no page {{ result.page }}: the last is page {{ result.pages }}.
{% elif result.pages > 1 %}
Page {{ result.page }} of {{ result.pages }}.{{ ' Say "more" for the next.' if result.page < result.pages else "" }}
{% endif %}""",
    "zh": _ZH
    + DAYS["zh"]
    + _LISTED
    + """\
{% set names = {"status": "状态", "region": "区域", "customer": "客户", "period": "时间"} %}
{{ "共 " ~ result.total ~ " 个订单" if result.total else "没有找到订单" }}
{%- for name, value in filters.items() %}
{{ "（" if loop.first else "，" }}{{ names[name] }}：{{ days(value) if name == "period" else value }}
{{- "）" if loop.last else "" }}
{%- endfor %}。

{% if result.orders %}
{{ listed.rows | table({"id": "订单号", "status": "状态", "customer": "客户", "total": "总额",
                        "region": "区域", "placed_at": "下单日期"}) }}

{% endif %}
{% if result.total and result.page > result.pages %}
没有第 {{ result.page }} 页，一共只有 {{ result.pages }} 页。
{% elif result.pages > 1 %}
第 {{ result.page }} 页，共 {{ result.pages }} 页。{{ "回复“更多”查看下一页。" if result.page < result.pages else "" }}
{% endif %}""",
}

_FACTS_EN = """
{% if preview.customer is string %}
Customer: {{ preview.customer }}
{% endif %}
{% if preview.status is string %}
Status: {{ preview.status }}
{% endif %}
{% if preview.total is number %}
Total: {{ preview.total | money(preview.currency) }}
{% endif %}
{% if preview.refunds_recorded is true and preview.refunded is number %}
Refunded so far: {{ preview.refunded | money(preview.currency) }}
{% endif %}"""
_FACTS_ZH = """
{% if preview.customer is string %}
客户：{{ preview.customer }}
{% endif %}
{% if preview.status is string %}
状态：{{ statuses.get(preview.status, preview.status) }}
{% endif %}
{% if preview.total is number %}
总额：{{ preview.total | money(preview.currency) }}
{% endif %}
{% if preview.refunds_recorded is true and preview.refunded is number %}
此前已退款：{{ preview.refunded | money(preview.currency) }}
{% endif %}"""

CONFIRM_CANCEL: Wording = {
    "en": "Cancel order {{ args.order_id }}?{{ '' if undoable else ' This cannot be undone.' }}" + _FACTS_EN,
    "zh": _ZH + "确认取消订单 {{ args.order_id }}？{{ '' if undoable else '此操作无法撤销。' }}" + _FACTS_ZH,
}
CANCEL: Wording = {"en": "Order **{{ args.order_id }}** is cancelled.", "zh": "订单 **{{ args.order_id }}** 已取消。"}

_BACK_TO = """{{ " (" ~ args.stored_status ~ ")" if args.stored_status is string else "" }}"""
CONFIRM_REOPEN: Wording = {
    "en": "Reopen order {{ args.order_id }}? It will be pending" + _BACK_TO + " again." + _FACTS_EN,
    "zh": _ZH + "确认恢复订单 {{ args.order_id }}？订单将回到待发货" + _BACK_TO + "状态。" + _FACTS_ZH,
}
REOPEN: Wording = {"en": "Order **{{ args.order_id }}** is reopened.", "zh": "订单 **{{ args.order_id }}** 已恢复。"}

CONFIRM_REFUND: Wording = {
    "en": "Refund {{ args.amount | money(preview.currency) }} on order {{ args.order_id }}?" + _FACTS_EN,
    "zh": _ZH + "确认为订单 {{ args.order_id }} 退款 {{ args.amount | money(preview.currency) }}？" + _FACTS_ZH,
}
# A declared tool that replaces the refund inherits this, whatever its own result holds.
_OURS = "{% set ours = result is mapping and result.refundable is number %}\n"
REFUND: Wording = {
    "en": _OURS
    + """\
Refunded {{ args.amount | money(result.currency if ours else "") }} on order **{{ args.order_id }}**.
{%- if ours %} Its refunds now come to {{ result.refunded | money }} of {{ result.total | money(result.currency) }}.
{%- endif %}""",
    "zh": _OURS
    + """\
已为订单 **{{ args.order_id }}** 退款 {{ args.amount | money(result.currency if ours else "") }}。
{%- if ours %}累计退款 {{ result.refunded | money }}，订单总额 {{ result.total | money(result.currency) }}。
{%- endif %}""",
}
