"""The arguments of the ops tools, and the words that people use for them."""

from typing import Annotated, Any, TypeAlias

from pydantic import Field

from reachbot_domains._wording import argument
from reachbot_domains.ops.settings import OpsSettings

USUAL_KEYWORDS = {
    "error": ["errors", "错误", "报错"],
    "warn": ["warning", "warnings", "警告"],
    "timeout": ["timeouts", "超时"],
}

_SERVICE = argument("service", "服务", "The service's name.")
ServiceName: TypeAlias = Annotated[str, _SERVICE]
ServiceFilter: TypeAlias = Annotated[str | None, _SERVICE]
LogFilter: TypeAlias = Annotated[str | None, argument("log", "日志", "Only this log.")]
Keyword: TypeAlias = Annotated[
    str,
    Field(min_length=1, max_length=200),
    argument("keyword", "关键词", "Plain text to find, in any case.", **{"x-values": USUAL_KEYWORDS}),
]


def tailor(settings: OpsSettings, _: None) -> dict[str, dict[str, Any] | None]:
    aliases = {name: list(service.aliases) for name, service in settings.services.items()}
    return {
        "service": {"enum": list(aliases), "x-values": aliases} if aliases else None,
        "log": {"enum": list(settings.logs)} if len(settings.logs) > 1 else None,
    }
