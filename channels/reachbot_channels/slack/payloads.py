"""What Slack sends, and who it is from. Real payloads omit much, so only what an answer needs is required."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, OnErrorOmit

from reachbot import Attachment, Chat, Click, Message
from reachbot_channels._common.payloads import OR_NONE, Json, Payload
from reachbot_channels._common.quotes import strings_under, with_quote
from reachbot_channels.slack import markup

Id: TypeAlias = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]

_FIRST_MENTION = r"^\s*<@[^<>]+>"


class Installation(Payload):
    """The app in one workspace, as `auth.test` and an event's `authorizations` give it."""

    team_id: str | None = None
    enterprise_id: str | None = None
    user_id: str | None = None
    scopes: list[str] | None = None

    @property
    def homes(self) -> set[str]:
        return {home for home in (self.team_id, self.enterprise_id) if home}


class SlackProfile(Payload):
    display_name: str = ""
    real_name: str = ""
    email: str = ""


class UserInfo(Payload):
    is_restricted: bool | None = None
    is_ultra_restricted: bool | None = None
    is_email_confirmed: bool = True
    profile: SlackProfile = Field(default_factory=SlackProfile)

    @property
    def email(self) -> str | None:
        return (self.is_email_confirmed and self.profile.email) or None


class Profiled(Payload):
    """A person or a channel."""

    name: str = ""
    real_name: str = ""
    profile: SlackProfile = Field(default_factory=SlackProfile)


class TranscriptPreview(Payload):
    content: str = ""
    has_more: bool = False


class Transcription(Payload):
    preview: TranscriptPreview = Field(default_factory=TranscriptPreview)


class SharedFile(Payload):
    id: str = ""
    name: str = ""
    mimetype: str = ""
    subtype: str = ""
    size: Annotated[int | None, OR_NONE] = None
    url_private_download: str = ""
    url_private: str = ""
    transcription: Annotated[Transcription | None, OR_NONE] = None

    def attachment(self) -> Attachment:
        heard = (self.transcription or Transcription()).preview
        return Attachment(
            name=self.name,
            media_type=self.mimetype.replace("video/", "audio/") if self.subtype == "slack_audio" else self.mimetype,
            size=self.size,
            reference=self.url_private_download or self.url_private or self.id,
            transcript="" if heard.has_more else heard.content,  # Half of a request may mean something else.
        )


class SlackContent(Payload):
    """What any message holds."""

    user: str | None = None
    ts: str | None = None
    text: str | None = None
    files: list[OnErrorOmit[SharedFile]] = []
    blocks: list[OnErrorOmit[Json]] = Field([], exclude=True)

    @property
    def attached(self) -> tuple[Attachment, ...]:
        return tuple(file.attachment() for file in self.files)

    @property
    def layout(self) -> list[Json]:
        return [block for block in self.blocks if block.get("type") != "actions"]

    @property
    def words(self) -> str:
        """The `text` of a person's message is its rich text. That of an app's card or table is only a summary."""
        lines = list(strings_under([block for block in self.layout if block.get("type") != "rich_text"], ("text",)))
        typed = not lines or any(block.get("type") == "rich_text" for block in self.layout)
        return markup.read("\n".join([self.text or "", *lines] if typed else lines))


class MessageBlocks(Payload):
    message: SlackContent


class Unfurled(SlackContent):
    """A message that was forwarded or linked to, a table that was pasted, or the preview of a web page."""

    is_share: bool = False
    is_msg_unfurl: bool = False
    message_blocks: list[OnErrorOmit[MessageBlocks]] = []

    @property
    def layout(self) -> list[Json]:
        return super().layout or [block for inner in self.message_blocks for block in inner.message.layout]

    @property
    def is_quote(self) -> bool:
        return self.is_share or self.is_msg_unfurl or any(block.get("type") == "table" for block in self.layout)


class ThreadReplies(Payload):
    messages: list[SlackContent]


class Posted(SlackContent):
    type: Literal["message", "app_mention"]
    user: Id
    channel: Id
    ts: Id
    thread_ts: Id | None = None
    attachments: list[OnErrorOmit[Unfurled]] = []
    channel_type: str | None = None
    team: str | None = None
    user_team: str | None = None


class MessageEvent(Payload):
    type: Literal["event_callback"]
    event: Posted
    team_id: str | None = None
    enterprise_id: str | None = None
    authorizations: list[Installation] | None = None
    is_ext_shared_channel: bool | None = None

    def message(self, bot: Installation, names: Mapping[str, str]) -> Message | None:
        """None unless it is addressed to this installation of the bot."""
        event, shared = self.event, bool(self.is_ext_shared_channel)
        if self.authorizations:
            addressee = self.authorizations[0]
        else:  # In a shared channel the envelope may name the other company.
            addressee = bot if shared else Installation(team_id=self.team_id, enterprise_id=self.enterprise_id)
        if bot.homes and addressee.homes and not bot.homes & addressee.homes:
            return None
        bot_user = bot.user_id or addressee.user_id or ""
        text, mentions = re.subn(rf"<@{re.escape(bot_user)}(?:\|[^<>]*)?>[:,，：]? ?", "", event.text or "")
        if event.type == "app_mention" and not mentions:
            text, mentions = re.sub(_FIRST_MENTION, "", text), 1
        direct = event.channel_type == "im" if event.channel_type else event.channel.startswith("D")
        if not (direct or mentions) or event.user in (bot_user, "USLACKBOT"):
            return None
        home = event.user_team or event.team
        # A channel that is not shared with another company can still span the workspaces of one Grid.
        member = home in (bot.homes or addressee.homes) or (not shared and (not home or bool(bot.enterprise_id)))
        chat = Chat(
            id=event.channel,
            thread=None if direct else event.thread_ts or event.ts,
            group=not direct,
            shared=shared or not member,
            # A thread in a DM is answered in that thread, but is still the DM's conversation.
            route={"ts": event.ts} | ({"thread_ts": event.thread_ts} if direct and event.thread_ts else {}),
        )
        # One mention arrives as two events, which share only these.
        key = f"{event.channel}:{event.ts}"
        own, quoted = markup.split_quote(text)
        named: dict[str, str] = {}
        message = Message(
            key=key,
            account=event.user,
            member=member,
            chat=chat,
            text=markup.read(own, names, named),
            quote=markup.read(quoted, names),
            attachments=event.attached,
            mentions=named,
        )
        for other in event.attachments:
            if other.is_quote:
                message = with_quote(message, other.words, other.attached)
        return message


class Identified(Payload):
    id: Id


class Clicker(Identified):
    team_id: str | None = None


class Container(Payload):
    channel_id: Id | None = None
    thread_ts: Id | None = None


class SlackAction(Payload):
    action_id: str = ""
    value: str | None = None


class Interaction(Payload):
    user: Clicker
    team: Identified | None = None

    def by_member(self, bot: Installation | None) -> bool:
        home = self.user.team_id or (self.team and self.team.id)
        return bot is not None and (home in bot.homes if home and bot.homes else True)


class BlockActions(Interaction):
    type: Literal["block_actions"]
    trigger_id: str = ""
    actions: Annotated[list[SlackAction], Field(min_length=1)]
    channel: Identified | None = None
    container: Container | None = None
    message: Container | None = None

    def click(self, bot: Installation | None) -> Click | None:
        value = self.actions[0].value
        return Click(value=value, account=self.user.id, member=self.by_member(bot)) if value else None

    @property
    def chat(self) -> Chat:
        """Where the card is or, if Slack does not say, the clicker's DM."""
        container, message = self.container or Container(), self.message or Container()
        channel = self.channel.id if self.channel else container.channel_id
        return Chat(id=channel, thread=container.thread_ts or message.thread_ts) if channel else Chat(id=self.user.id)
