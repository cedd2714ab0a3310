"""Templates and static files. Values are escaped unless they went through the `markdown` filter, which is strict."""

import json
import math
import time
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from reachbot._types.digest import digest
from reachbot._types.phrases import phrase_book, plain
from reachbot._types.text import Language, localize

STATIC_URL = "/chat/_static"
"""No tenant can have this name."""


class Renderer:
    """It reads nothing until the first page is asked for, and then blocks: use it from a thread."""

    def render(self, template: str, language: Language, zone: tzinfo | None, values: Mapping[str, object]) -> str:
        def clock(at: float, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
            return datetime.fromtimestamp(at, zone or UTC).strftime(layout)

        def moment(at: float) -> str:
            return clock(at, "%H:%M" if clock(at, "%F") == clock(time.time(), "%F") else "%Y-%m-%d %H:%M")

        def phrase(entry: str, **values: object) -> str:
            return plain(f"web.{entry}", language, **values)

        def named(kind: str, value: object) -> str:
            """A status, a code or a detail in words. Tools make up their own, which stay as they are."""
            entry = f"{kind}_{value}".lower()
            return phrase(entry) if entry in phrase_book("web") else str(value)

        helpers = {"language": language, "t": phrase, "named": named, "clock": clock, "moment": moment}
        return self._environment.get_template(template).render(values, **helpers)

    @cached_property
    def static(self) -> Mapping[str, bytes]:
        return {each.name: each.read_bytes() for each in (files(__package__) / "static").iterdir()}

    @cached_property
    def version(self) -> str:
        return digest(self.static)[:12]

    @cached_property
    def _environment(self) -> Environment:
        environment = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.globals["static"] = lambda name: f"{STATIC_URL}/{name}?v={self.version}"
        environment.filters |= {
            "markdown": lambda text: Markup(self._markdown(text)),
            "localize": localize,
            "as_json": lambda value: json.dumps(value, ensure_ascii=False),
            "duration": duration,
            "percent": percent,
        }
        environment.tests["iso_date"] = _is_iso_date
        return environment

    @cached_property
    def _markdown(self) -> Callable[[str], str]:
        from reachbot._web.pages.markup import ReplyMarkdown

        return ReplyMarkdown().render


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{int(0 < seconds < 0.01)}f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def percent(share: float) -> str:
    """Rounded down, so that one failure among thousands is not shown as none."""
    return f"{math.floor(round(share * 1000, 6)) / 10:g}%"
