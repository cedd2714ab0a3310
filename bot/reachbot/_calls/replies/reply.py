"""One message to a person, in parts: text and tables, then a card or choices, then files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from reachbot._documents.answers import Citation
from reachbot._types.messages import Card, File
from reachbot._types.tables import Table, table_markdown
from reachbot._types.text import escape_markdown

Block: TypeAlias = str | Table
"""Markdown, or a table."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    body: tuple[Block, ...] = ()
    data: tuple[Table, ...] = ()
    """Rows that the body puts in words of its own. Only programs get them."""
    sources: tuple[Citation, ...] = ()
    """The passages that the body rests on, the best first."""
    files: tuple[File, ...] = ()
    card: Card | None = None
    typed_hint: str = ""
    """How to answer the card where there are no buttons."""
    expires: float | None = None
    """Set if the card asks for a confirmation or an approval. Any other card offers choices."""
    repeat: bool = False
    """The chat already shows this card."""
    audited_as: str | None = None
    """What admins read in place of its words, if those would let them in."""

    @classmethod
    def of(cls, *body: Block) -> Self:
        return cls(body=body)

    @property
    def text(self) -> str:
        """The body as Markdown."""
        return as_markdown(self.body)

    @property
    def tables(self) -> tuple[Table, ...]:
        return tuple(block for block in self.body if isinstance(block, Table))

    @property
    def words(self) -> str:
        """All that it says, as Markdown."""
        if self.audited_as is not None:
            return self.audited_as
        card = card_as_markdown(self.card) if self.card else ""
        return "\n\n".join(filter(None, [self.text, card, *(escape_markdown(file.name) for file in self.files)]))

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.card or self.files)

    def after(self, text: str) -> Self:
        return replace(self, body=(text, *self.body))


def as_markdown(blocks: Iterable[Block]) -> str:
    texts = (table_markdown(block) if isinstance(block, Table) else block.strip("\n") for block in blocks)
    return "\n\n".join(text for text in texts if text.strip()).strip()


def card_as_markdown(card: Card, typed_hint: str = "") -> str:
    facts = "\n".join(f"- {escape_markdown(f'{label}: {value}')}" for label, value in card.facts)
    title = f"**{escape_markdown(card.title)}**" if card.title else ""
    blocks = (title, escape_markdown(card.text), facts, escape_markdown(typed_hint), escape_markdown(card.note))
    return "\n\n".join(filter(None, blocks))


def merged(replies: Iterable[Reply]) -> list[Reply]:
    """Texts and tables that follow each other go as one message."""

    def stands_alone(reply: Reply) -> bool:
        return bool(reply.card or reply.files or reply.audited_as)

    joined: list[Reply] = []
    for reply in (reply for reply in replies if not reply.is_empty):
        if not joined or stands_alone(reply) or stands_alone(joined[-1]):
            joined.append(reply)
        else:
            last = joined[-1]
            joined[-1] = Reply(
                body=last.body + reply.body, data=last.data + reply.data, sources=last.sources + reply.sources
            )
    return joined
