"""Replies from documents: a quoted passage or a model's words, with their sources and what was not searched."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reachbot._calls.replies.reply import Reply
from reachbot._documents.answers import Citation, DocumentAnswer
from reachbot._types.phrases import plain, say
from reachbot._types.text import Language, escape_markdown


def quoted(answer: DocumentAnswer, language: Language) -> Reply:
    """The passage that answers, word for word, or that none does."""
    if not (answer.answered and answer.passages):
        return Reply.of(nothing_found(answer, language))
    passages = list(answer.passages.values())
    best, others = passages[0], [each for rank, each in answer.passages.items() if rank in answer.also_answering]
    quote = "\n>\n".join(f"> {escape_markdown(line)}" for line in best.text.split("\n"))
    see_also = list(dict.fromkeys(reference(each) for each in others if reference(each) != reference(best)))[:2]
    separator = plain("knowledge.separator", language)
    lines = (
        quote,
        say("knowledge.source", language, source=reference(best)),
        say("knowledge.not_mentioned", language, words=separator.join(answer.not_mentioned))
        * bool(answer.not_mentioned),
        say("knowledge.see_also", language, sources=separator.join(see_also)) * bool(see_also),
        *gaps(answer, language),
    )
    return with_sources(lines, passages, language)


def nothing_found(answer: DocumentAnswer, language: Language) -> str:
    """A file that was not read may hold the answer, so the documents are then not said to lack it."""
    phrase = "nothing_in_those_read" if answer.unreadable_files or answer.still_reading else "nothing"
    private = [say("knowledge.more_in_private", language)] if answer.more_in_private else []
    return " ".join([say(f"knowledge.{phrase}", language), *gaps(answer, language), *private])


def gaps(answer: DocumentAnswer, language: Language) -> list[str]:
    said: list[str] = [say("knowledge.still_reading", language)] if answer.still_reading else []
    if count := answer.unreadable_files:
        said.append(say("knowledge.one_unreadable" if count == 1 else "knowledge.unreadable", language, count=count))
    return said


def reference(citation: Citation) -> str:
    name = citation.path or citation.title
    return f"{name} ({citation.location})" if citation.location else name


def with_sources(
    lines: Iterable[str], sources: Sequence[Citation], language: Language, *, read: Sequence[Citation] = ()
) -> Reply:
    """Admins read the bot's replies, and need not hold the roles of a source that was cited or only `read`."""
    reply = Reply(body=tuple(lines), sources=tuple(sources))
    if any(source.restricted for source in (*sources, *read)):
        return replace(reply, audited_as=plain("knowledge.restricted", language))
    return reply
