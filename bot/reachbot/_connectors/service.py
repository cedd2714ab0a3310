"""A web service's address and headers, with the arguments put in so that they stay values."""

import re
import string
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from pydantic import JsonValue
from yarl import URL

from reachbot._config.connectors import Errors, Service
from reachbot._connectors.failures import known, refusal
from reachbot._connectors.placeholders import PLACEHOLDER, Values, as_text, placeholders
from reachbot._connectors.section import ConnectorSection
from reachbot._connectors.web import Response, WebClient, call_headers
from reachbot._types.context import ToolContext, ToolError

_IN_A_PATH = "/%:@!$&'()*+,;="


class Endpoint:
    def __init__(self, settings: Service, section: ConnectorSection) -> None:
        parts = urlsplit(settings.url)
        self._origin = str(URL(f"{parts.scheme}://{parts.netloc}"))
        self._segments = parts.path.split("/")
        self._query = parse_qsl(parts.query, keep_blank_values=True)
        self.fixed = {name for name, _ in self._query}
        """The keys of the URL's own query, which nothing overrides."""
        self._headers = {name: value.get_secret_value().strip() for name, value in settings.headers.items()}
        self._writes = section.spec.writes
        if broken := next((name for name, value in self._headers.items() if not value.isprintable()), None):
            raise section.error("a header is one line of text", "headers", broken)
        self.names = placeholders(section, settings.url, "url") | placeholders(section, dict(self._headers), "headers")
        signer = section.signer(settings.credential)
        self.web = WebClient(
            section, settings, self._origin, signer=signer, writes=self._writes, connect_timeout=section.connect_timeout
        )

    def url(self, values: Values, query: Mapping[str, JsonValue]) -> URL:
        path = "/".join(_segment(template, values) for template in self._segments)
        pairs = [pair for name, template in self._query for pair in form_pairs(values.form({name: template}))]
        pairs += (pair for pair in form_pairs(query) if pair[0] not in self.fixed)
        return URL(f"{self._origin}{path}?{urlencode(pairs, quote_via=quote)}".rstrip("?"), encoded=True)

    def headers(self, values: Values, context: ToolContext) -> dict[str, str]:
        own = {name: values.text(text, _in_header) for name, text in self._headers.items() if not values.left_out(text)}
        return {**call_headers(context, writes=self._writes), **own}


def status_failure(response: Response, errors: Errors, reason: JsonValue = None) -> ToolError:
    usual = response.failure(reason)
    error = errors.get(str(response.status)) or errors.get(f"{response.status // 100}xx")
    return known(error, usual) if error else usual


def form_pairs(fields: Mapping[str, JsonValue]) -> Iterator[tuple[str, str]]:
    """A list repeats its key, and an object's fields are `key[field]`. A null is left out."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from form_pairs({f"{key}[{name}]": item for name, item in value.items()})
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from form_pairs({f"{key}[{index}]" if isinstance(item, dict | list) else key: item})
        elif value is not None:
            yield key, as_text(value)


def _segment(template: str, values: Values) -> str:
    segment = quote(values.text(template, _in_path), safe=_IN_A_PATH)
    # Some proxies and servers decode a path, once or twice, before they resolve its dots.
    steps = {step.partition(";")[0].strip() for step in re.split(r"[/\\]", unquote(unquote(segment)))}
    if (placeholder := PLACEHOLDER.search(template)) and steps & {"", ".", ".."}:
        raise refusal("unsafe_argument", name=placeholder[1])
    return segment


def _in_path(name: str, text: str) -> str:
    if not text:
        raise refusal("missing_value", name=name)
    return quote(text, safe="")


def _in_header(name: str, text: str) -> str:
    if not text.isprintable():
        raise refusal("unsafe_argument", name=name)
    return quote(text, safe=string.punctuation + " ")
