"""A form inside a card, and what comes back from one."""

from collections.abc import Mapping, Sequence

from reachbot import Form, FormField
from reachbot_channels._common.forms import control, is_multiline
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Json
from reachbot_channels._common.render import shorten

SUBMIT = "submit_"
"""Begins the name of the button that submits a form. The rest is its value."""

_LABEL, _LINE, _INPUT = 100, 500, 1000


def container(form: Form, button: Json) -> Json:
    """Only the button's name is sure to come back. Its value lists the controls, as an empty one may be left out."""
    value = {"controls": [_name(field) for field in form.fields]}
    submit = button | {"name": SUBMIT + form.submit.value, "form_action_type": "submit"}
    submit |= {"value": value, "behaviors": [{"type": "callback", "value": value}]}
    elements = [element for field in form.fields for element in _elements(field)]
    return {"tag": "form", "name": "form", "elements": [*elements, submit]}


def read_fields(controls: Sequence[str], entered: Mapping[str, str | None]) -> dict[str, str]:
    """A date comes with the person's offset, as in `2024-04-01 +0800`."""
    fields = {}
    for name in (*controls, *entered):
        kind, _, field = name.partition("_")
        text = entered.get(name) or ""
        fields[field] = text.partition(" ")[0] if kind == "date" else text
    return fields


def _name(field: FormField) -> str:
    return f"{control(field)}_{field.name}"


def _elements(field: FormField) -> list[Json]:
    """Only a box for text can have a label of its own, so each control has a line above it."""
    label = shorten(field.label or field.name, limit=_LABEL) + (" *" if field.required else "")
    drawn = {"name": _name(field), "required": field.required, "width": "fill", **_control(field)}
    below = ((field.error, "red"), (field.hint, "grey"))
    notes = [_text(line) | {"text_size": "notation", "text_color": color} for line, color in below if line]
    return [{"tag": "div", "text": _text(label)}, drawn, *({"tag": "div", "text": note} for note in notes)]


def _control(field: FormField) -> Json:
    def initial(key: str) -> Json:
        return {key: shorten(field.value, limit=_INPUT)} if field.value else {}

    match control(field):
        case "choice":
            options = [{"text": _text(name or value, _LABEL), "value": value} for value, name in field.options]
            return {"tag": "select_static", "options": options, **initial("initial_option")}
        case "date":
            return {"tag": "date_picker", **initial("initial_date")}
        case _:
            kind = "multiline_text" if is_multiline(field) else "text"
            return {"tag": "input", "input_type": kind, "max_length": _INPUT, **initial("default_value")}


def _text(text: str, limit: int = _LINE) -> Json:
    return {"tag": "plain_text", "content": shorten(clean(text), limit=limit)}
