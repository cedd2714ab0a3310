"""`login`: a one-use link to the web chat and the console."""

import math

from reachbot._calls.replies.reply import Reply
from reachbot._config.schema import ApiSettings
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.personal import login_tokens
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.origin import TERMINAL
from reachbot._types.phrases import say
from reachbot._types.text import Markdown


@command("commands.login")
async def login(turn: Turn, parts: Parts) -> TurnAnswer:
    try:
        _require_privacy(turn)
        by, trace_id = turn.origin.channel, turn.request.trace_id
        link = login_tokens.new_link(turn.assistant, turn.commit, turn.person, by=by, trace_id=trace_id)
    except login_tokens.NoLinkError as error:
        return turn.says(str(error))
    minutes = math.ceil(login_tokens.web_channel(turn.assistant)[1].link_life / 60)
    text = say("web.link", turn.language, url=Markdown(f"<{link}>"), minutes=minutes)
    # Admins read a turn's words, and must not be able to sign in with them.
    return TurnAnswer(replies=(Reply(body=(text,), audited_as=login_tokens.without_tokens(text)),))


def _require_privacy(turn: Turn) -> None:
    origin, (channel, settings) = turn.origin, login_tokens.web_channel(turn.assistant)
    if origin.chat.group or origin.chat.shared:
        raise login_tokens.NoLinkError("web.link_in_group")
    if origin.channel == channel:
        # A session that could make links could renew itself for ever, without the identity provider.
        raise login_tokens.NoLinkError("web.link_needless")
    source = "api" if isinstance(turn.assistant.channel_settings.get(origin.channel), ApiSettings) else "chat"
    if turn.request.hops or (origin.channel != TERMINAL and source not in settings.links_from):
        raise login_tokens.NoLinkError("web.link_not_here")


COMMANDS = (login,)
