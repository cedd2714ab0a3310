"""Gives a model numbered passages, and checks that its answer cites only those. Code writes the list of sources."""

import re
from collections.abc import Sequence

from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.citations import gaps, nothing_found, quoted, reference, with_sources
from reachbot._calls.replies.reply import Reply
from reachbot._documents.answers import Citation, DocumentAnswer, is_document_tool
from reachbot._model.tokens import estimate_tokens
from reachbot._observe.logs import security_log
from reachbot._observe.secrets import scrub
from reachbot._turn.model.caller import ModelCaller, Prompt
from reachbot._turn.model.claims import FILE_NAME, unfounded
from reachbot._turn.turn import Turn
from reachbot._types.language_packs import entry, pattern
from reachbot._types.number_words import find_numbers
from reachbot._types.phrases import prompt, say
from reachbot._types.text import caseless, escape_markdown

_MARK = re.compile(r"[\[【]\^?(\d{1,4}(?:\s*[,，、–-]\s*\d{1,4})*)[\]】]")
_ADDRESS = re.compile(r"(?:https?://|www\.)[!#-'*-;=?-Z_a-z~]+")


def passages_message(turn: Turn, outcomes: Sequence[CallOutcome]) -> JsonValue:
    """For the model, if the last outcome is a search. A passage keeps its number through the turn."""
    if not (latest := _answers(turn, outcomes[-1:])):
        return None
    given, answer = _given(_answers(turn, outcomes)), latest[0]
    passages: JsonValue = [
        {"cite": f"[{given.index(each) + 1}]", "source": reference(each), "text": each.text}
        for each in answer.passages.values()
    ]
    unread = {"some_files_were_not_searched": True} if gaps(answer, turn.language) else {}
    return {"status": "ok", "note": prompt("passages"), "passages": passages, **unread}


def checked(turn: Turn, text: str, outcomes: Sequence[CallOutcome]) -> Reply:
    """The model's words with their sources. If they cite or count what it was not given, the passage is quoted."""
    answers, language = _answers(turn, outcomes), turn.language
    if not answers:
        # A number from an earlier turn's passages can no longer be checked.
        stale = not outcomes and turn.assistant.document_tools
        return Reply.of(
            re.sub(rf"(?:\s|(?<=[^\x00-\x7f])){_MARK.pattern}(?=[.。,，;\s]|$)", "", text) if stale else text
        )
    given, best = _given(answers), next((each for each in answers if each.answered), answers[-1])
    numbers = list(dict.fromkeys(int(each) for mark in _MARK.findall(text) for each in re.findall(r"\d+", mark)))
    if not all(1 <= number <= len(given) for number in numbers) or _names_another_source(turn, text, outcomes):
        security_log.warning("the model cited a source that it was not given, so its answer is not shown")
        return quoted(best, language)
    if numbers and len(answers) == len(outcomes) and _misquotes(turn, text, given):
        cited = {"passages": {"1": given[numbers[0] - 1]}, "answered": True, "also_answering": (), "not_mentioned": ()}
        return quoted(best.model_copy(update=cited), language)
    if numbers:
        listed = (escape_markdown(f"[{number}] {reference(given[number - 1])}") for number in sorted(numbers))
        lines = (text, say("knowledge.sources", language), "\n".join(f"- {each}" for each in listed))
        return with_sources(
            (*lines, *gaps(best, language)), [given[number - 1] for number in numbers], language, read=given
        )
    if len(answers) < len(outcomes):
        return with_sources([text], [], language, read=given)  # It may speak of another tool's result.
    if pattern("knowledge.giving_up").search(caseless(text)):
        return Reply.of(nothing_found(best, language))
    return quoted(best, language)


def found_nothing(turn: Turn, outcomes: Sequence[CallOutcome], replies: Sequence[Reply]) -> bool:
    """The turn only searched the documents, and shows nothing from them."""
    return 0 < len(outcomes) == len(_answers(turn, outcomes)) and not any(reply.sources for reply in replies)


async def answer_from_passages(turn: Turn, caller: ModelCaller, outcomes: Sequence[CallOutcome]) -> Reply | None:
    """The model has no tools for this, so a passage can make it do nothing. Raises `NoModelError`."""
    if not (passages := passages_message(turn, outcomes)):
        return None
    instructions = prompt("from_passages").format(language=entry(turn.language, "language.name"))
    messages = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": scrub(to_json({"search": passages, "question": turn.text}).decode())},
    ]
    completion = await caller.ask(lambda _: Prompt(messages, (), estimate_tokens(messages)))
    return checked(turn, completion.text, outcomes) if completion.text else None


def _answers(turn: Turn, outcomes: Sequence[CallOutcome]) -> list[DocumentAnswer]:
    return [
        DocumentAnswer.of(each.final.ending.result)
        for each in outcomes
        if each.final.ending.status == "ok" and is_document_tool(turn.assistant.registry.get(each.final.tool), "ask")
    ]


def _given(answers: Sequence[DocumentAnswer]) -> list[Citation]:
    return list(dict.fromkeys(each for answer in answers for each in answer.passages.values()))


def _names_another_source(turn: Turn, text: str, outcomes: Sequence[CallOutcome]) -> bool:
    """A file or an address that is in no result. An address could also carry a passage away."""
    known = caseless(turn.text + to_json([each.final.ending.result for each in outcomes]).decode())
    said = caseless(text).replace("\\", "")
    return any(name.rstrip(".,;:!?*_") not in known for name in (*FILE_NAME.findall(said), *_ADDRESS.findall(said)))


def _misquotes(turn: Turn, text: str, given: Sequence[Citation]) -> bool:
    """A figure is in no passage, and does not follow from one and a number in the question, as for three nights."""
    passages = "\n".join(f"{reference(each)}\n{each.text}" for each in given)
    stated, asked = (
        [each.value for each in find_numbers(caseless(words)) if each.value] for words in (passages, turn.text)
    )
    follows = [value for a in asked[:8] for b in stated for value in (a * b, a + b, a - b, a * b / 100)]
    hours = [int(hour) - 12 for hour in re.findall(r"(\d\d):\d\d", passages)]
    return bool(unfounded(text, f"{passages}\n{turn.text}", [*stated, *asked, *follows, *hours], counts_to=1))
