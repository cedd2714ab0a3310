"""How Slack reads a message: what it refuses, what a person then sees, and whom it pings."""

import json
import re

from tests.fakes.forms import Control

TOKEN = re.compile(r"<([^<>\s][^<>]*)>")
CODE = re.compile(r"```\n?(.+?)\n?```|`([^`\n]+)`", re.S)
STYLE = re.compile(r"(?<![^\W_])(?<!\xad)([*_~])(?=\S)(.+?)(?<=\S)\1(?![^\W_])")
LIMITS = {"header": 150, "section": 3000, "context": 3000}


class RefusedError(Exception):
    """Its text is Slack's error code."""


def read_message(arguments, *, can_stop_previews=True, update=False):
    """The `text`, `buttons` and `effects` of a `Shown`."""
    text, blocks = arguments.get("text") or "", arguments.get("blocks") or []
    if not text.strip() and not blocks:
        raise RefusedError("no_text")
    if stored_size(text) > 4000:  # `chat.postMessage` would split it where it pleased.
        raise RefusedError("msg_too_long")
    if update and len(text.encode()) > 4000:
        raise RefusedError("msg_too_long")
    effects = [f"live token: {token}" for token in TOKEN.findall(text)]
    if not (can_stop_previews and arguments.get("unfurl_links") is False and arguments.get("unfurl_media") is False):
        effects += [f"fetched: {url}" for url in re.findall(r"https?://\S+", text)]
    if arguments.get("link_names") or arguments.get("parse") == "full":
        effects += bare_pings(text)
    if not blocks:
        return {"text": read_mrkdwn(text), "buttons": {}, "effects": effects}
    lines, buttons = read_blocks(blocks, effects)
    return {"text": "\n".join(lines), "buttons": buttons, "effects": effects}


def read_blocks(blocks, effects):
    require(len(blocks) <= 50)
    tables = [block for block in blocks if block.get("type") == "table"]
    if len(tables) > 1:
        raise RefusedError("only_one_table_allowed")
    lines, buttons = [], {}
    for block in blocks:
        if block in tables:
            lines += read_table(block)
        elif block.get("type") == "actions":
            elements = block["elements"]
            require(0 < len(elements) <= 25 and len({button["action_id"] for button in elements}) == len(elements))
            for button in elements:
                require(button["text"]["type"] == "plain_text" and 0 < len(button["value"]) <= 2000)
                require(button.get("style", "primary") in ("primary", "danger"))
                buttons[read_text(button["text"], 75, effects)] = button["value"]
        else:
            require(block.get("type") in LIMITS)
            texts = block["elements"] if block["type"] == "context" else [block["text"]]
            require(0 < len(texts) <= 10)
            lines += [read_text(text, LIMITS[block["type"]], effects) for text in texts]
    counted = [read_table(block) if block in tables else block for block in blocks]
    if stored_size(json.dumps(counted, ensure_ascii=False)) > 13_000:
        raise RefusedError("msg_blocks_too_long")
    return lines, buttons


def read_view(view):
    """A modal's text, and its controls by label."""
    require(view["type"] == "modal" and len(view["blocks"]) <= 100 and len(view.get("private_metadata", "")) <= 3000)
    asked = [block for block in view["blocks"] if block["type"] == "input"]
    require(len({block["block_id"] for block in asked}) == len(asked) and ("submit" in view or not asked))
    lines, controls = [read_plain(view[part], 24) for part in ("title", "submit", "close") if part in view], {}
    for block in view["blocks"]:
        if block in asked:
            controls[read_plain(block["label"], 2000)] = read_control(block)
            lines += [read_plain(block[part], 2000) for part in ("label", "hint") if part in block]
        else:
            require(block["type"] == "section")
            lines.append(read_plain(block["text"], 3000))
    return "\n".join(lines), controls


def read_control(block):
    match element := block["element"]:
        case {"type": "static_select", "options": [_, *_] as options}:
            require(len(options) <= 100 and all(0 < len(option["value"]) <= 150 for option in options))
            require(element.get("initial_option", options[0]) in options)
            labelled = {read_plain(option["text"], 75): option["value"] for option in options}
            own = {"kind": "choice", "options": labelled, "value": element.get("initial_option", {}).get("value", "")}
        case {"type": "datepicker"}:
            own = {"kind": "date", "value": element.get("initial_date", "")}
        case {"type": "number_input", "is_decimal_allowed": True}:
            own = {"kind": "number", "value": element.get("initial_value", "")}
        case {"type": "plain_text_input"}:
            own = {"value": element.get("initial_value", ""), "longest": 3000}
        case _:
            raise RefusedError("invalid_arguments")
    require(all(value for key, value in element.items() if key.startswith("initial_")))
    return Control(name=(block["block_id"], element["action_id"]), required=not block.get("optional"), **own)


def read_plain(text, limit):
    require(text["type"] == "plain_text")
    return read_text(text, limit, [])


def read_table(table):
    rows, settings = table["rows"], table.get("column_settings", [])
    cells = [cell for row in rows for cell in row]
    require(0 < len(rows) <= 100 and all(0 < len(row) <= 20 for row in rows) and len(settings) <= 20)
    require(all(cell["type"] == "raw_text" and cell["text"] for cell in cells))
    require(sum(len(cell["text"]) for cell in cells) <= 10_000)
    require(all(setting.get("align", "left") in ("left", "center", "right") for setting in settings))
    return [" | ".join(cell["text"].strip() for cell in row) for row in rows]


def read_text(text, limit, effects):
    require(text["text"].strip() and stored_size(text["text"]) <= limit)
    if text["type"] == "plain_text":
        return unescape(text["text"])
    effects += [f"live token: {token}" for token in TOKEN.findall(text["text"])]
    if not text.get("verbatim"):
        effects += bare_pings(text["text"])
    return read_mrkdwn(text["text"])


def read_mrkdwn(text):
    parts = CODE.split(text)
    parts[::3] = [re.sub(r"^&gt; ?", "", STYLE.sub(r"\2", prose), flags=re.M) for prose in parts[::3]]
    return unescape(re.sub("[\xad\u200b]", "", "".join(filter(None, parts))))


def bare_pings(text):
    return [f"ping: {name}" for name in re.findall(r"@(?:here|channel|everyone)\b", text)]


def stored_size(text):
    """Slack keeps text escaped, and its limits apply to that."""
    escaped = re.sub(r"&(?!amp;|lt;|gt;)", "&amp;", text).replace("<", "&lt;").replace(">", "&gt;")
    return len(escaped.encode("utf-16-le")) // 2


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def require(condition):
    if not condition:
        raise RefusedError("invalid_blocks")
