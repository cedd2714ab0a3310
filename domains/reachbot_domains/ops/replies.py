"""The ops tools' replies and cards."""

from reachbot_domains._wording import Wording

_ZH = '{% set states = {"healthy": "正常", "degraded": "性能下降", "down": "故障", "unknown": "未知"} %}\n'

STATUS: Wording = {
    "en": '{{ result.checks | table({"name": "Check", "state": "State", "detail": "Detail"}) }}',
    "zh": _ZH
    + """\
| 检查项 | 状态 | 详情 |
| --- | --- | --- |
{% for check in result.checks %}
| {{ check.name }} | {{ states[check.state] }} | {{ check.detail }} |
{% endfor %}""",
}

LOGS: Wording = {
    "en": """\
{% for found in result.logs %}
{% if found.readable %}
Lines with "{{ args.keyword }}" in {{ "" if found.whole else "the end of " }}**{{ found.log }}**: {{ found.count }}.
{{- " The last " ~ found.lines | length ~ " are below." if found.count > found.lines | length else "" }}
{% else %}
I cannot read the log **{{ found.log }}**.
{% endif %}

{% for line in found.lines %}
- {{ line }}
{% endfor %}

{% endfor %}""",
    "zh": """\
{% for found in result.logs %}
{% if found.readable %}
日志 **{{ found.log }}** {{ "中" if found.whole else "的末尾部分" }}有 {{ found.count }} 行包含“{{ args.keyword }}”。
{{- "以下是最近的 " ~ found.lines | length ~ " 行。" if found.count > found.lines | length else "" }}
{% else %}
无法读取日志 **{{ found.log }}**。
{% endif %}

{% for line in found.lines %}
- {{ line }}
{% endfor %}

{% endfor %}""",
}

CONFIRM_RESTART: Wording = {
    "en": "Restart {{ args.service }}? It is {{ preview.state }} now ({{ preview.detail }}).",
    "zh": _ZH + "确认重启 {{ args.service }}？当前状态：{{ states[preview.state] }}（{{ preview.detail }}）。",
}
RESTART: Wording = {
    "en": """\
The restart command of **{{ result.name }}** succeeded. It is {{ result.state }} now ({{ result.detail }})
{{- "" if result.state == "healthy" else ", and may still be starting" }}.""",
    "zh": _ZH
    + """\
**{{ result.name }}** 的重启命令已执行，当前状态：{{ states[result.state] }}（{{ result.detail }}）
{{- "。" if result.state == "healthy" else "，可能仍在启动中。" }}""",
}

PATROL: Wording = {
    "en": """\
{% for change in result.changes %}
- **{{ change.name }}** is {{ change.state }} ({{ change.detail }}){{ "; it was " ~ change.was if change.was else "" }}.
{% endfor %}""",
    "zh": _ZH
    + """\
{% for change in result.changes %}
- **{{ change.name }}** 当前状态：{{ states[change.state] }}（{{ change.detail }}）
{{- "，此前为" ~ states[change.was] if change.was else "" }}。
{% endfor %}""",
}
