"""A message's words, mentions, quotes and files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

from reachbot import Attachment, Message
from reachbot_channels._common.downloads import PICTURE, media_type_of
from reachbot_channels._common.quotes import mention, strings_under, with_quote
from reachbot_channels.teams.activities import Activity, QuoteEntity
from reachbot_channels.teams.files import NEEDS_TOKEN

_AT = re.compile(r"<at\b[^<>]*>([^<>]*)</at>( ?)")
_QUOTE_MARK = re.compile(r"<quoted\b[^<>]*>")
_NO_TAG = re.compile(r"<(?!/?[a-zA-Z][^<>]*>)")  # The parser is slow on these, and fails on some.
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|nbsp);")
_EMOJI = re.compile(r"https://statics\.teams\.")
_BREAKS = {"blockquote", "br", "div", "li", "p", "pre", "tr"}


class _HtmlCopy(HTMLParser):
    """The HTML copy of a message, which alone tells the sender's own words from those that they quote or forward."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._own: list[str] = []
        self._quoted: list[str] = []
        self._depth = 0
        self._in_mention = self._in_author = self.has_quote = False
        self.feed(_NO_TAG.sub("&lt;", html))
        self.close()
        self.own, self.quoted = _as_lines(self._own), _as_lines(self._quoted)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = {name: value or "" for name, value in attrs}
        kind = named.get("itemtype", "").rpartition("/")[2]
        if tag == "blockquote":
            self._depth, self.has_quote = self._depth + 1, True
        self._in_author = named.get("itemprop") == "mri"
        if not self._depth and (tag == "at" or kind == "Mention"):
            self._in_mention = True
            self.handle_data("<at>")
        elif tag == "emoji" or kind == "Emoji":
            self.handle_data(named.get("alt", ""))
        elif tag in _BREAKS or tag in ("td", "th"):
            self.handle_data("\n" if tag in _BREAKS else "\t")

    def handle_endtag(self, tag: str) -> None:
        self._in_author = False
        if self._in_mention:
            self._in_mention = False
            self.handle_data("</at>")
        if tag == "blockquote" and self._depth:
            self._depth -= 1
        if tag in _BREAKS:
            self.handle_data("\n")

    def handle_data(self, data: str) -> None:
        if not self._in_author:
            (self._quoted if self._depth else self._own).append(data)


def _as_lines(parts: list[str]) -> str:
    return "\n".join(filter(None, map(str.strip, "".join(parts).splitlines())))


def with_content(message: Message, activity: Activity, accounts: Mapping[str, str]) -> Message:
    """`accounts` has the object id of each person who is mentioned, by their id in Teams."""
    copies = (part.content for part in activity.attachments if part.content_type == "text/html")
    copy = _HtmlCopy(next((html for html in copies if isinstance(html, str)), ""))
    text = copy.own if copy.has_quote else _QUOTE_MARK.sub("", activity.text)
    if copy.own and not _ENTITY.search(copy.own):  # Then Teams wrote those in the text, and the person did not.
        text = _ENTITY.sub(lambda entity: unescape(entity[0]), text)
    text, mentions = _read_mentions(text.replace("\N{NO-BREAK SPACE}", " ").replace("\r\n", "\n"), activity, accounts)
    message = replace(message, text=text.strip(), mentions=mentions, attachments=tuple(_attachments(activity)))

    quotes = [entity.quoted_reply.preview for entity in activity.entities if isinstance(entity, QuoteEntity)]
    if copy.quoted or (not quotes and (copy.has_quote or _QUOTE_MARK.search(activity.text))):
        quotes = [copy.quoted]
    cards = [
        part.content for part in activity.attachments if part.content_type.startswith("application/vnd.microsoft.card")
    ]
    for quote in (*quotes, *("\n".join(strings_under(card, ("title", "text"))) for card in cards)):
        message = with_quote(message, quote)
    return message


def _read_mentions(text: str, activity: Activity, accounts: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Teams may mark each word of a name as a mention of its own."""
    targets: dict[str, list[str]] = {}
    for entity in activity.mentions:
        name = found[1] if (found := _AT.match(entity.text)) else entity.mentioned.name
        targets.setdefault(name.replace("\N{NO-BREAK SPACE}", " "), []).append(entity.mentioned.id)
    first, *parts = _AT.split(text)
    runs: list[tuple[str, str, str, str]] = []
    for name, space, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        target = targets[name].pop(0) if targets.get(name) else ""
        if runs and target and runs[-1][0] == target and not runs[-1][3]:
            name = f"{runs.pop()[1]} {name}"
        runs.append((target, name, space, after))

    words, mentions = [first], dict[str, str]()
    for target, name, space, after in runs:
        if target == activity.recipient.id:
            words.append(re.sub(r"^[:,，：] ?", "", after))
        elif target.startswith("19:"):
            words.append(mention(mentions, "#", name, target) + space + after)
        else:
            word = mention(mentions, "@", name, accounts[target]) if target in accounts else f"@{name}"
            words.append(word + space + after)
    return "".join(words), mentions


def _attachments(activity: Activity) -> Iterator[Attachment]:
    for part in activity.attachments:
        if part.content_type == "application/vnd.microsoft.teams.file.download.info":
            address = part.content.get("downloadUrl") if isinstance(part.content, dict) else None
            reference = address if isinstance(address, str) else ""
            yield Attachment(name=part.name, media_type=media_type_of(part.name), reference=reference)
        elif part.content_type.startswith("image/") and part.content_url and not _EMOJI.match(part.content_url):
            yield Attachment(name=part.name, media_type=PICTURE, reference=NEEDS_TOKEN + part.content_url)
        elif part.content_type == "reference":  # A file in SharePoint, which only Microsoft Graph gives out.
            yield Attachment(name=part.name, media_type=media_type_of(part.name))
        elif part.content_type.startswith(("audio/", "video/")):
            yield Attachment(name=part.name, media_type=part.content_type)
