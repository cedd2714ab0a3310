"""The cards of a stored request, open and closed, for its requester and its approvers."""

from datetime import datetime
from zoneinfo import ZoneInfo

from reachbot._calls.replies.addresses import card_addresses
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.replies.wording import duration_text
from reachbot._calls.requests.lifecycle import ApproverCard, CardContent, StoredCall
from reachbot._types.language_packs import any_of
from reachbot._types.messages import Button, Card
from reachbot._types.phrases import plain
from reachbot._types.text import Language, localize

YES, NO, EDIT = "y:", "n:", "e:"
_QUOTED_REQUEST = 300
_DAY_AND_TIME = "%Y-%m-%d %H:%M"


def confirmation(call: StoredCall, zone: ZoneInfo) -> Reply:
    language, content = call.request.language, call.content(call.request.language)
    # On a card that cancels something, a button called Cancel would do the opposite of what it says.
    no = "keep" if any_of("commands.cancelling").search(f"{content.title} {content.headline}") else "cancel"
    buttons: tuple[Button, ...] = (
        Button(label=plain("cards.confirm", language), value=YES + call.id, style="primary"),
        Button(label=plain(f"cards.{no}", language), value=NO + call.id),
    )
    if call.editable:
        buttons += (Button(label=plain("cards.edit", language), value=EDIT + call.id),)
    layout = _DAY_AND_TIME if call.request.origin.user else "%H:%M"
    note = plain("cards.expires", language, time=_time(call.expires, zone, layout))
    note = f"{_about_undoing(call, content, language)} {note}".strip()
    hint = plain(f"cards.typed_confirm_or_{no}", language, code=call.code)
    hint += "\n" + plain("cards.typed_edit", language, code=call.code) if call.editable else ""
    return Reply(card=_card(call.id, content, note, buttons), typed_hint=hint, expires=call.expires)


def closed_confirmation(call: StoredCall) -> Card:
    language = call.request.language
    return _card(call.id, call.content(language), standing(call, language))


def approval(call: StoredCall, copy: ApproverCard, zone: ZoneInfo, *, asks_for_reason: bool) -> Reply:
    """Where nothing `asks_for_reason` beside the buttons, the card says how to type one."""
    card_id, language = approval_id(call), copy.language
    buttons = (
        Button(label=plain("cards.approve", language), value=YES + card_id, style="primary"),
        Button(label=plain("cards.reject", language), value=NO + card_id, style="danger"),
    )
    phrase = "cards.open_until" if asks_for_reason else "cards.approval_note"
    note = plain(phrase, language, code=call.code, time=_time(call.expires, zone, _DAY_AND_TIME))
    card = _card(card_id, _for_approver(call, copy), note, buttons)
    return Reply(card=card, typed_hint=plain("cards.typed_approve", language, code=call.code), expires=call.expires)


def closed_approval(call: StoredCall, copy: ApproverCard, note: str = "") -> Card:
    usual = plain("cards.you_approved", copy.language) if call.is_with_approvers else standing(call, copy.language)
    return _card(approval_id(call), _for_approver(call, copy), note or usual)


def superseded_approval(call: StoredCall, copy: ApproverCard) -> Card:
    return closed_approval(call, copy, plain("cards.asked_again", copy.language))


def approval_id(call: StoredCall) -> str:
    return f"{call.id}-{call.approval_round}"


def seen_by(call: StoredCall, copy: ApproverCard) -> CardContent:
    return copy.content or call.content(copy.language)


def standing(call: StoredCall, language: Language) -> str:
    """Where a request stands, in a few words."""
    if call.ending is None:
        state = "approved" if call.state == "queued" and call.approved_by else call.state
        state = "approving" if call.reassigned else state
        return plain(f"cards.state_{state}", language)
    if call.ending.status == "aborted":
        return localize(call.ending.message, language)
    return plain(f"cards.state_{call.ending.status}", language, reason=localize(call.ending.message, language)).strip()


def redraw_all(notifier: Notifier, call: StoredCall) -> None:
    if call.carded:
        for address in card_addresses(notifier.workspace, call.request.origin):
            notifier.redraw(address, closed_confirmation(call))
    if call.state != "approving":
        for copy in call.copies:
            notifier.redraw(copy.address, closed_approval(call, copy))


def _about_undoing(call: StoredCall, content: CardContent, language: Language) -> str:
    if call.undoes:
        return plain("undo.card_undoes", language)
    if call.undo_window:
        some = any(not item.undo_window for item in call.items)
        return plain(
            "undo.card_some" if some else "undo.card_can", language, time=duration_text(call.undo_window, language)
        )
    said = any_of("commands.undoing").search(content.text) or call.tool == "schedules.create"
    return plain("undo.card_cannot", language) if call.writes and not said else ""


def _for_approver(call: StoredCall, copy: ApproverCard) -> CardContent:
    own, language = seen_by(call, copy), copy.language
    quotable = all(each.arguments == each.audited_arguments for each in call.items or [call]) and copy.content is None
    words = " ".join(call.request.text.split()) if quotable else ""
    facts = (
        (plain("cards.requested_by", language), call.requester_name),
        *((plain("approvals.in_place_of", language), name) for name in copy.in_place_of),
        *own.facts,
        *([(plain("cards.their_words", language), words[:_QUOTED_REQUEST])] if words else []),
        *((plain("cards.why", language), localize(need.reason, language)) for need in call.needs),
    )
    return CardContent(title=plain("cards.approval_title", language, title=own.title), text=own.text, facts=facts)


def _card(card_id: str, content: CardContent, note: str, buttons: tuple[Button, ...] = ()) -> Card:
    return Card(id=card_id, title=content.title, text=content.text, facts=content.facts, note=note, buttons=buttons)


def _time(moment: float, zone: ZoneInfo, layout: str) -> str:
    return datetime.fromtimestamp(moment, zone).strftime(layout)
