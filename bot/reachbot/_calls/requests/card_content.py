"""What a card says of a call. Code writes it, for its viewer, and no model has a word in it."""

import re
from collections.abc import Sequence

from pydantic import JsonValue

from reachbot._audit.entries import MASK
from reachbot._calls.authorizer import AdmittedCall, CallAuthorizer
from reachbot._calls.hiding import is_hidden, without_hidden
from reachbot._calls.replies.wording import argument_text, rendered
from reachbot._calls.requests.lifecycle import CardContent
from reachbot._calls.workspace import Workspace
from reachbot._tools.spec import UNDOES, ToolSpec
from reachbot._tools.templates import plain_template
from reachbot._types.intent import Arguments
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.text import Language

_MOST_PREVIEW_FACTS = 10


def describe(
    authorizer: CallAuthorizer,
    call: AdmittedCall,
    preview: JsonValue,
    language: Language,
    viewer: Person | None = None,
    *,
    whole: bool = False,
) -> CardContent:
    """Every argument is shown, whatever the tool's own text leaves out, except those that code gave.

    The `whole` content hides nothing, and is for code to compare.
    """
    tool, hidden = call.tool, hidden_on_card(authorizer.workspace, call.tool, viewer or authorizer.person)
    hidden, arguments = (frozenset(), call.arguments) if whole else (hidden, call.shown_arguments)
    if viewer:
        arguments = {name: MASK if is_hidden(name, hidden) else value for name, value in arguments.items()}
    preview = without_hidden(preview, hidden)
    known = authorizer.known(
        tool, arguments, preview=preview, language=language, undoable=authorizer.undo_window(tool) is not None
    )
    text = "".join(rendered(tool, tool.confirm_text, language, plain_template, known) or ()).strip()
    said = (arguments if tool.is_indirect else _named_in(text, tool, arguments)) if text else ()
    listed = [
        (name, value)
        for name, value in arguments.items()
        if name not in said and not (tool.companion_of and name == UNDOES)
    ]
    if not text and isinstance(preview, dict):
        listed += [
            (name, value)
            for name, value in preview.items()
            if isinstance(value, str | int | float)
            and value not in (arguments.values() if isinstance(value, str) else [arguments.get(name)])
        ][:_MOST_PREVIEW_FACTS]
    directory = authorizer.workspace.directory
    facts = [
        (tool.argument_label(name, language), argument_text(tool, name, value, directory, language))
        for name, value in listed
    ]
    return CardContent(
        title=tool.label(language),
        text=text or plain("cards.run", language, tool=tool.label(language) if tool.companion_of else tool.name),
        facts=tuple((label[:1].upper() + label[1:], value) for label, value in facts),
    )


def hidden_on_card(workspace: Workspace, tool: ToolSpec, viewer: Person) -> frozenset[str]:
    """What is hidden from the viewer in this tool, or in the one that gives its preview."""
    source = workspace.registry.get(tool.preview) if isinstance(tool.preview, str) else None
    return frozenset[str]().union(*(workspace.guard.hidden_from(each, viewer) for each in (tool, source) if each))


def with_warnings(content: CardContent, warnings: Sequence[str]) -> CardContent:
    return content.model_copy(update={"text": "\n".join([content.text, *warnings])})


def _named_in(text: str, tool: ToolSpec, arguments: Arguments) -> list[str]:
    """The call's one identifier, if the text shows it. Digits could be an amount, and of two the labels say which."""
    names = [name for name in tool.identifiers if re.search("[A-Za-z]", str(arguments.get(name, "")))]
    if len(names) != 1:
        return []
    whole = rf"(?<![\w-])(?<!\w[./]){re.escape(str(arguments[names[0]]))}(?![\w-]|[./]\w)"
    return names if re.search(whole, text, re.ASCII) else []
