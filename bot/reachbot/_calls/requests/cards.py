"""The cards of a stored call. Code draws them, and no model has a word in them."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from reachbot._calls.replies.notifier import Notifier, Reply
from reachbot._calls.replies.wording import argument_text, rendered
from reachbot._calls.requests.lifecycle import CardContent, StoredCall
from reachbot._calls.scheduled.unattended import card_addresses
from reachbot._guard.directory import Directory
from reachbot._tools.spec import ToolSpec
from reachbot._tools.templates import plain_template
from reachbot._types.intent import Arguments
from reachbot._types.messages import Button, Card
from reachbot._types.phrases import plain
from reachbot._types.text import Language, localize

YES, NO = "y:", "n:"
_QUOTED_REQUEST = 300
_DAY_AND_TIME = "%Y-%m-%d %H:%M"


def describe(
    tool: ToolSpec, arguments: Arguments, known: Mapping[str, Any], directory: Directory, language: Language
) -> CardContent:
    """Every argument is shown, whatever the tool's own text leaves out, except a companion's, which are code's."""
    text, preview = rendered(tool, tool.confirm_text, language, plain_template, known), known["preview"]
    said = (arguments if tool.companion_of else _named_in(text, tool, arguments)) if text else ()
    listed = [(name, value) for name, value in arguments.items() if name not in said]
    if text is None and isinstance(preview, dict):
        listed += [
            (name, value)
            for name, value in preview.items()
            if isinstance(value, str | int | float)
            and value not in (arguments.values() if isinstance(value, str) else [arguments.get(name)])
        ][:10]
    facts = [
        (tool.argument_label(name, language), argument_text(tool, name, value, directory, language))
        for name, value in listed
    ]
    return CardContent(
        title=tool.label(language),
        text=text or plain("cards.run", language, tool=tool.name),
        facts=tuple((label[:1].upper() + label[1:], value) for label, value in facts),
    )


def confirmation(call: StoredCall, zone: ZoneInfo) -> Reply:
    language = call.request.language
    buttons = (
        Button(label=plain("cards.confirm", language), value=YES + call.id, style="primary"),
        Button(label=plain("cards.cancel", language), value=NO + call.id),
    )
    layout = _DAY_AND_TIME if call.request.origin.user else "%H:%M"
    note = plain("cards.expires", language, time=_time(call.expires, zone, layout))
    card = _card(call.id, call.description[language], note, buttons)
    return Reply(card=card, typed_hint=plain("cards.typed_confirm", language, code=call.code), expires=call.expires)


def closed_confirmation(call: StoredCall) -> Card:
    language = call.request.language
    return _card(call.id, call.description[language], standing(call, language))


def approval(call: StoredCall, language: Language, zone: ZoneInfo) -> Reply:
    card_id = approval_id(call)
    buttons = (
        Button(label=plain("cards.approve", language), value=YES + card_id, style="primary"),
        Button(label=plain("cards.reject", language), value=NO + card_id, style="danger"),
    )
    note = plain("cards.approval_note", language, code=call.code, time=_time(call.expires, zone, _DAY_AND_TIME))
    card = _card(card_id, _for_approver(call, language), note, buttons)
    return Reply(card=card, typed_hint=plain("cards.typed_approve", language, code=call.code), expires=call.expires)


def closed_approval(call: StoredCall, language: Language) -> Card:
    note = plain("cards.you_approved", language) if call.state == "approving" else standing(call, language)
    return _card(approval_id(call), _for_approver(call, language), note)


def superseded_approval(call: StoredCall, language: Language) -> Card:
    return _card(approval_id(call), _for_approver(call, language), plain("cards.asked_again", language))


def approval_id(call: StoredCall) -> str:
    return f"{call.id}-{call.approval_round}"


def standing(call: StoredCall, language: Language) -> str:
    """Where a call stands, in a few words."""
    if call.ending is None:
        state = "approved" if call.state == "queued" and call.approved_by else call.state
        return plain(f"cards.state_{state}", language)
    if call.ending.status == "aborted":
        return localize(call.ending.message, language)
    return plain(f"cards.state_{call.ending.status}", language, reason=localize(call.ending.message, language)).strip()


def redraw_all(notifier: Notifier, call: StoredCall) -> None:
    for address in card_addresses(notifier.workspace, call.request.origin) if call.carded else ():
        notifier.redraw(address, closed_confirmation(call))
    if call.state != "approving":
        for copy in call.copies:
            notifier.redraw(copy.address, closed_approval(call, copy.language))


def _named_in(text: str, tool: ToolSpec, arguments: Arguments) -> list[str]:
    """The call's one identifier, if the text shows it. Digits could be an amount, and of two the labels say which."""
    names = [name for name in tool.identifiers if re.search("[A-Za-z]", str(arguments.get(name, "")))]
    if len(names) != 1:
        return []
    whole = rf"(?<![\w-])(?<!\w[./]){re.escape(str(arguments[names[0]]))}(?![\w-]|[./]\w)"
    return names if re.search(whole, text, re.ASCII) else []


def _for_approver(call: StoredCall, language: Language) -> CardContent:
    own = call.description[language]
    words = " ".join(call.request.text.split()) if call.arguments == call.audited_arguments else ""
    facts = (
        (plain("cards.requested_by", language), call.requester_name),
        *own.facts,
        *([(plain("cards.their_words", language), words[:_QUOTED_REQUEST])] if words else []),
        *((plain("cards.why", language), need.reason[language]) for need in call.needs),
    )
    return CardContent(title=plain("cards.approval_title", language, title=own.title), text=own.text, facts=facts)


def _card(card_id: str, description: CardContent, note: str, buttons: tuple[Button, ...] = ()) -> Card:
    return Card(
        id=card_id, title=description.title, text=description.text, facts=description.facts, note=note, buttons=buttons
    )


def _time(moment: float, zone: ZoneInfo, layout: str) -> str:
    return datetime.fromtimestamp(moment, zone).strftime(layout)
