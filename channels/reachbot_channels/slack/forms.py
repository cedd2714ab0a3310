"""A form as a modal, and what comes back from one."""

from typing import Literal

from pydantic import Json as Encoded

from reachbot import Click, ClickResult, Form, FormField
from reachbot_channels._common.forms import control, is_multiline
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Json, Payload, to_json
from reachbot_channels._common.render import shorten, utf16_units
from reachbot_channels.slack.markup import label
from reachbot_channels.slack.payloads import Installation, Interaction

_TITLE, _OPTION, _OPTION_VALUE, _LABEL, _TEXT = 24, 75, 150, 2000, 3000
_CALLBACK, _ACTION = "reach_form", "value"


class _Metadata(Payload):
    value: str


class _ChosenOption(Payload):
    value: str = ""


class _Entered(Payload):
    value: str = ""
    selected_date: str = ""
    selected_option: _ChosenOption | None = None

    @property
    def text(self) -> str:
        return self.selected_option.value if self.selected_option else self.selected_date or self.value


class _ViewState(Payload):
    values: dict[str, dict[str, _Entered]]


class _ViewTitle(Payload):
    text: str


class _SubmittedView(Payload):
    type: Literal["modal"]
    callback_id: str
    title: _ViewTitle
    private_metadata: Encoded[_Metadata]
    state: _ViewState


class Submission(Interaction):
    type: Literal["view_submission"]
    view: _SubmittedView

    @staticmethod
    def is_ours(body: Json) -> bool:
        view = body.get("view")
        return body.get("type") == "view_submission" and isinstance(view, dict) and view.get("callback_id") == _CALLBACK

    @property
    def fields(self) -> dict[str, str]:
        return {name: block.get(_ACTION, _Entered()).text for name, block in self.view.state.values.items()}

    def click(self, bot: Installation | None) -> Click:
        value = self.view.private_metadata.value
        return Click(value=value, account=self.user.id, member=self.by_member(bot), fields=self.fields)

    def answer(self, result: ClickResult) -> Json:
        """Nothing closes the modal. Errors leave it as it is, with all that was typed."""
        if form := result.form:
            errors = {field.name: shorten(clean(field.error), limit=_LABEL) for field in form.fields if field.error}
            if errors and errors.keys() <= self.view.state.values.keys():
                return {"response_action": "errors", "errors": errors}
            notice = "" if result.status == "accepted" else result.notice
            return {"response_action": "update", "view": modal(form, notice)}
        if result.status == "accepted" or not result.notice.strip():
            return {}
        title = {"type": "plain_text", "text": self.view.title.text}
        return {"response_action": "update", "view": {"type": "modal", "title": title, "blocks": [_say(result.notice)]}}


def modal(form: Form, notice: str = "") -> Json:
    """A title that is too long for the bar is also given whole."""
    title = label(form.title.strip() or form.submit.label, _TITLE)
    lead = ("" if title == label(form.title.strip(), _TEXT) else form.title, notice)
    return {
        "type": "modal",
        "callback_id": _CALLBACK,
        "private_metadata": to_json({"value": form.submit.value}),
        "title": title,
        "submit": label(form.submit.label, _TITLE),
        "blocks": [*(_say(line) for line in lead if line.strip()), *map(_input, form.fields)],
    }


def _say(text: str) -> Json:
    return {"type": "section", "text": label(text, _TEXT)}


def _input(field: FormField) -> Json:
    hint = " ".join(filter(None, (field.error, field.hint))).strip()
    return {
        "type": "input",
        "block_id": field.name,
        "label": label(field.label.strip() or field.name, _LABEL),
        "optional": not field.required,
        "element": {"action_id": _ACTION, **_element(field)},
        **({"hint": label(hint, _LABEL)} if hint else {}),
    }


def _element(field: FormField) -> Json:
    def initial(key: str, value: object) -> Json:
        return {key: value} if field.value else {}

    match control(field):
        case "choice" if all(utf16_units(value) <= _OPTION_VALUE for value, _ in field.options):
            options = {
                value: {"text": label(name.strip() or value, _OPTION), "value": value} for value, name in field.options
            }
            chosen = initial("initial_option", options.get(field.value))
            return {"type": "static_select", "options": [*options.values()], **chosen}
        case "date":
            return {"type": "datepicker", **initial("initial_date", field.value)}
        case "number":
            return {"type": "number_input", "is_decimal_allowed": True, **initial("initial_value", field.value)}
        case _:
            typed = initial("initial_value", shorten(field.value, limit=_TEXT, measure=utf16_units))
            return {"type": "plain_text_input", "multiline": is_multiline(field), **typed}
