"""The Bolt app that both transports feed. It answers only once the host has stored what came."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from loguru import logger
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from reachbot import ChannelHost, Chat, Click, ClickResult, SendError
from reachbot_channels._common.ordering import Lines
from reachbot_channels.slack import forms, markup
from reachbot_channels.slack.api import WebApi, silent_logger
from reachbot_channels.slack.context import MessageContext
from reachbot_channels.slack.directory import SlackDirectory
from reachbot_channels.slack.payloads import BlockActions, Installation, Interaction, MessageEvent

# Any other subtype is an edit, an echo or an announcement, and never a new request.
_TYPED = (None, "file_share", "message_share", "thread_broadcast")
_MOST_FOLLOW_UPS = 100


class Inbound:
    def __init__(self, api: WebApi, directory: SlackDirectory, host: ChannelHost) -> None:
        self._api = api
        self._directory = directory
        self._host = host
        self._context = MessageContext(api)
        self._lines = Lines()
        self._follow_ups: set[asyncio.Task[None]] = set()
        self._app = AsyncApp(
            name="reach",
            process_before_response=True,  # Otherwise Bolt acknowledges first, and a failure loses the message.
            request_verification_enabled=False,  # Bolt parses before it verifies, so the webhook verifies first.
            ignoring_self_events_enabled=False,  # No bot's event gets this far.
            ssl_check_enabled=False,
            url_verification_enabled=False,
            attaching_function_token_enabled=False,
            attaching_conversation_kwargs_enabled=False,
            authorize=lambda context: self._authorize(context),  # Bolt cannot call a bound method here.
            client=AsyncWebClient(logger=silent_logger()),
            logger=silent_logger(),
        )
        self._app.event(re.compile("message|app_mention"))(self._on_message)
        self._app.action(re.compile(""))(self._on_click)
        self._app.view(re.compile(""))(self._on_submission)
        self._app.error(self._on_error)

    async def receive(self, body: dict[str, Any]) -> dict[str, Any]:
        """Returns what to acknowledge `body` with. Raises `MalformedError` and `UnavailableError`."""
        match body.get("event"):
            case {"type": "app_uninstalled" as sign} | {"type": "tokens_revoked" as sign, "tokens": {"bot": [_, *_]}}:
                self._api.lost_access(sign)
            case {"type": "user_change", "user": {"id": str(account), "deleted": True}}:
                await self._host.account_closed(account)
        if (payload := _wanted(body)) is None:
            return {}
        # Bolt trusts the shape of what it is given, so it gets only the fields that were checked.
        request = AsyncBoltRequest(body=payload.model_dump(exclude_none=True), mode="socket_mode")
        request.context["parsed"] = payload
        await self._app.async_dispatch(request)
        if error := request.context.get("error"):
            raise error
        return dict(request.context.get("answer", {}))

    async def close(self) -> None:
        if self._follow_ups:
            await asyncio.wait(self._follow_ups, timeout=2)
        for task in self._follow_ups:
            task.cancel()

    async def _authorize(self, context: AsyncBoltContext) -> AuthorizeResult:
        # A click is never sent again, and the core knows whose card it is, so it does not wait to learn this.
        clicked = isinstance(context["parsed"], Interaction)
        context["bot"] = self._directory.known if clicked else await self._directory.installation()
        bot = context["bot"] or Installation()
        return AuthorizeResult(enterprise_id=bot.enterprise_id, team_id=bot.team_id, bot_user_id=bot.user_id)

    async def _on_message(self, context: AsyncBoltContext) -> None:
        event: MessageEvent = context["parsed"]
        bot: Installation = context["bot"]
        if not (message := event.message(bot, {})):
            return
        member = message.member and not await self._directory.is_guest(message.account)
        async with self._lines.of(message.account):  # A message that needs no lookup must not overtake one that does.
            if message.mentions:
                message = event.message(bot, await self._context.names(event.event.text or "", bot)) or message
            message = await self._context.with_parent(message, event.event, bot)
        await self._host.accept(replace(message, member=member))

    async def _on_click(self, ack: AsyncAck, context: AsyncBoltContext) -> None:
        actions: BlockActions = context["parsed"]
        if click := actions.click(context["bot"]):
            result = await self._decide(click)
            if (result.form or result.status != "accepted") and len(self._follow_ups) < _MOST_FOLLOW_UPS:
                # Slack's three seconds must not wait on its own API.
                task = asyncio.create_task(self._follow_up(actions, result))
                self._follow_ups.add(task)
                task.add_done_callback(self._follow_ups.discard)
        await ack()

    async def _on_submission(self, ack: AsyncAck, context: AsyncBoltContext) -> None:
        submission: forms.Submission = context["parsed"]
        context["answer"] = submission.answer(await self._decide(submission.click(context["bot"])))
        await ack()

    async def _decide(self, click: Click) -> ClickResult:
        member = click.member and not self._directory.was_guest(click.account)
        return await self._host.decide(replace(click, member=member))

    async def _follow_up(self, actions: BlockActions, result: ClickResult) -> None:
        """Open the form, whose trigger lasts three seconds and works once, or say why nothing happened."""
        if result.form:
            try:
                opening = {"trigger_id": actions.trigger_id, "view": forms.modal(result.form)}
                await self._api.call("views.open", json=opening)
                if result.status == "accepted":
                    return
            except SendError as error:
                logger.warning("Could not open a form in Slack: {}", error)
        if result.notice.strip():
            await self._tell(actions.user.id, actions.chat, result.notice)

    async def _on_error(self, error: Exception, context: AsyncBoltContext) -> BoltResponse:
        context["error"] = error
        return BoltResponse(status=500)

    async def _tell(self, account: str, chat: Chat, text: str) -> None:
        """In the card's chat for their eyes only or, as one can click in a channel without joining it, in their DM."""
        message, thread = markup.notice_message(text), {"thread_ts": chat.thread} if chat.thread else {}
        try:
            try:
                await self._api.call(
                    "chat.postEphemeral", json={"channel": chat.id, "user": account, **thread, **message}
                )
            except SendError:
                await self._api.call("chat.postMessage", json={"channel": account, **markup.NO_PREVIEWS, **message})
        except SendError as error:
            logger.warning("Could not tell a Slack user why their click did nothing: {}", error)


class MalformedError(ValueError):
    """Slack's own payloads never draw this."""


def _wanted(body: dict[str, Any]) -> MessageEvent | Interaction | None:
    event = body.get("event")
    if body.get("type") == "app_rate_limited":
        logger.warning("Slack is dropping events: the workspace sends this app over 30,000 an hour")
    try:
        if body.get("type") == "block_actions":
            return BlockActions.model_validate(body)
        if forms.Submission.is_ours(body):
            return forms.Submission.model_validate(body)
        if body.get("type") == "event_callback" and isinstance(event, dict):
            typed = event.get("subtype") in _TYPED and event.get("user") and not event.get("bot_id")
            # A mention that is edited into an old message comes as `app_mention`, with no subtype.
            if typed and event.get("type") in ("message", "app_mention") and not event.get("edited"):
                return MessageEvent.model_validate(body)
    except ValueError:
        raise MalformedError from None
    return None
