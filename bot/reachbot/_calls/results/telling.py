"""`results.tell`: the last step of "refund it and tell Bob". Whoever may send a result may use it in a plan."""

from pydantic import JsonValue

from reachbot._calls.results.tools import SEND
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.phrases import in_each_language, plain

TELL = "results.tell"


def telling_tool() -> ToolSpec:
    properties = {"to": {"type": "string", "format": "recipient"}, "text": {"type": "string", "maxLength": 4000}}
    return ToolSpec(
        name=TELL,
        title=in_each_language(TELL),
        description="Tell a colleague, in chat, what has just been done.",
        action="send",
        parameters={"type": "object", "properties": properties, "required": ["to", "text"]},
        run=_tell,
        preview=_preview,
        confirm_text=in_each_language("results.card_tell", name="{{ preview }}", text="{{ args.text }}"),
        reply="{{ result }}",
        definition=TELL,
        companion_of=SEND,
    )


async def _preview(context: ToolContext, arguments: Arguments) -> JsonValue:
    if not (to := context.recipient(str(arguments["to"]))).in_chat:
        raise ToolError("UNREACHABLE", in_each_language("calls.unreachable", name=to.name))
    return to.name


async def _tell(context: ToolContext, arguments: Arguments) -> JsonValue:
    to = context.recipient(str(arguments["to"]))
    context.send(to, f"{plain('results.told', to.language, name=context.user.name)}\n{arguments['text']}")
    return plain("results.sent", context.language, name=to.name)
