"""What Teams sends. Whatever is malformed raises `ValueError`."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import ConfigDict, Field, OnErrorOmit
from pydantic.alias_generators import to_camel

from reachbot_channels._common.payloads import OR_NONE, Json, Payload

TeamsId: TypeAlias = Annotated[str, Field(min_length=1, max_length=512)]


class TeamsPayload(Payload):
    model_config = ConfigDict(alias_generator=to_camel)


class TeamsAccount(TeamsPayload):
    id: TeamsId
    name: str = ""
    aad_object_id: str = ""
    tenant_id: str = ""
    user_role: str = ""
    user_principal_name: str = ""

    @property
    def account(self) -> str:
        """Someone who joined a meeting without signing in has no object id."""
        return self.aad_object_id.lower() or self.id


class _TeamsConversation(TeamsPayload):
    id: TeamsId
    conversation_type: str = ""
    tenant_id: str = ""


class _TeamsPlace(TeamsPayload):
    id: str = ""
    type: str = ""


class _ChannelData(TeamsPayload):
    tenant: _TeamsPlace = Field(default_factory=_TeamsPlace)
    channel: _TeamsPlace = Field(default_factory=_TeamsPlace)


class Addressing(TeamsPayload):
    """What is checked before an activity is read."""

    type: str = ""
    channel_id: str
    service_url: str
    conversation: _TeamsConversation
    channel_data: _ChannelData = Field(default_factory=_ChannelData)

    @property
    def tenants(self) -> set[str]:
        return {tenant.lower() for tenant in (self.channel_data.tenant.id, self.conversation.tenant_id) if tenant}


class MentionEntity(TeamsPayload):
    type: Literal["mention"]
    mentioned: TeamsAccount
    text: str = ""


class _QuotedReply(TeamsPayload):
    preview: str = ""


class QuoteEntity(TeamsPayload):
    type: Literal["quotedReply"]
    quoted_reply: _QuotedReply


class TeamsAttachment(TeamsPayload):
    content_type: str
    content_url: str = ""
    name: str = ""
    content: Any = None


class Activity(Addressing):
    id: str = Field("", max_length=256)
    name: str = ""
    sender: TeamsAccount = Field(alias="from")
    recipient: TeamsAccount
    text: str = ""
    locale: str = ""
    reply_to_id: str = ""
    entities: list[OnErrorOmit[MentionEntity | QuoteEntity]] = []
    attachments: list[OnErrorOmit[TeamsAttachment]] = []
    value: Annotated[Json | None, OR_NONE] = None

    @property
    def is_personal(self) -> bool:
        return self.conversation.conversation_type == "personal"

    @property
    def mentions(self) -> list[MentionEntity]:
        return [entity for entity in self.entities if isinstance(entity, MentionEntity)]

    @property
    def is_addressed(self) -> bool:
        """A message with a `value` is the submission of some other kind of card."""
        mentioned = any(mention.mentioned.id == self.recipient.id for mention in self.mentions)
        return self.type == "message" and bool(self.id) and self.value is None and (self.is_personal or mentioned)
