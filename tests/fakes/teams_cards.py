"""How Teams reads a bot's text and its Adaptive Cards: what it refuses, and what a person then sees."""

import json
import re
from xml.etree import ElementTree

from tests.fakes.forms import Control, inputs

ADAPTIVE = "application/vnd.microsoft.card.adaptive"
_LIVE_MARKDOWN = re.compile(r"\[[^\]]*\]\([^)]*\)|<at\b[^>]*>|<a\b[^>]*>|<img\b[^>]*>")
_STYLES = {"strong", "em", "strike", "code", "pre", "br"}


class BadActivityError(Exception):
    pass


def require(condition, what):
    if not condition:
        raise BadActivityError(what)


def read_text(activity):
    text, text_format = activity["text"], activity.get("textFormat", "markdown")
    require(text.strip() and text_format in ("plain", "markdown", "xml"), "no text, or a format that runs cards")
    if text_format != "xml":
        return {"text": text, "effects": _LIVE_MARKDOWN.findall(text) if text_format == "markdown" else []}
    try:
        root = ElementTree.fromstring(f"<body>{text}</body>")
    except ElementTree.ParseError:
        raise BadActivityError("the XML is broken") from None

    def words(node):
        own = "\n" if node.tag == "br" else node.text or ""
        own = own if node.tag in ("pre", "br") else own.replace("\n", " ")
        return own + "".join(words(child) + (child.tail or "").replace("\n", " ") for child in node)

    return {"text": words(root), "effects": [node.tag for node in root.iterfind(".//*") if node.tag not in _STYLES]}


class CardView:
    """An Adaptive Card as a client draws it."""

    def __init__(self, card):
        require(card["type"] == "AdaptiveCard" and card["version"] <= "1.5", "not a card that Teams draws")
        self._version, self.effects, self.controls, self.actions = card["version"], [], {}, {}
        self.tabular, self.submit = False, None
        self.text = "\n".join(self._lines(card["body"]))
        require(len(card.get("actions", ())) <= 6, "too many actions")
        for action in card.get("actions", ()):
            self.actions[self._title(action)] = action
        require(
            len({control.name for control in self.controls.values()}) == len(self.controls), "two inputs share an id"
        )

    @property
    def seen(self):
        """The fields of a `Shown`."""
        buttons = {title: json.dumps(action) for title, action in self.actions.items()}
        return {"text": self.text, "effects": self.effects, "buttons": buttons, "inputs": inputs(self.controls)}

    def _title(self, action):
        require(action["type"] == "Action.Execute" and self._version >= "1.4" and action["verb"], "a bad action")
        return action["title"]

    def _lines(self, elements):
        for element in elements:
            match element:
                case {"type": "RichTextBlock", "inlines": [_, *_] as runs}:
                    text = "".join(run["text"] for run in runs)
                    self.effects += re.findall(r"\{\{(?:DATE|TIME)\(", text)
                    yield text.replace("\n", " ").replace("\N{ZERO WIDTH SPACE}", "")
                case {"type": "TextBlock", "text": text}:
                    self.effects += _LIVE_MARKDOWN.findall(text)
                    yield text
                case {"type": "Table", "columns": columns, "rows": rows} if self._version >= "1.5":
                    require(all(len(row["cells"]) == len(columns) for row in rows), "a row of another length")
                    self.tabular = True
                    yield from (" | ".join(" ".join(self._lines(c["items"])) for c in row["cells"]) for row in rows)
                case {"type": "ActionSet", "actions": [action]} if self._title(action):
                    self.submit = action
                case {"id": name, "label": label}:
                    needed, value = element.get("isRequired", False), element.get("value", "")
                    self.controls[label] = Control(name=name, required=needed, value=value, **_kind(element))
                    yield label
                case _:
                    raise BadActivityError(f"unknown element {element}")


def _kind(element):
    match element:
        case {"type": "Input.Text"}:
            return {"longest": element.get("maxLength")}
        case {"type": "Input.Date"}:
            return {"kind": "date"}
        case {"type": "Input.ChoiceSet", "choices": [_, *_] as choices}:
            return {"kind": "choice", "options": {choice["title"]: choice["value"] for choice in choices}}
    raise BadActivityError(f"unknown input {element}")
