"""Files, pictures and recordings that come with a message. What they hold is data, and no write on it is waived."""

import asyncio
import mimetypes
from dataclasses import replace

from reachbot._calls.replies.reply import Reply
from reachbot._files.sheets import is_sheet
from reachbot._memory.session import KeptFile
from reachbot._model.client import ModelError
from reachbot._observe.logs import request_log
from reachbot._store.protocol import Commit
from reachbot._tools.spec import ToolSpec
from reachbot._turn.language import language_of
from reachbot._turn.turn import Turn
from reachbot._types.channel import SendError, UnavailableError
from reachbot._types.context import ToolError
from reachbot._types.defaults import LARGEST_FILE
from reachbot._types.intent import Arguments
from reachbot._types.messages import Attachment, File
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import escape_markdown, localize

_MOST_KEPT = 5
_LONGEST_TRANSCRIPT = 4000
_FETCH_SECONDS = 60.0


async def with_recordings_heard(turn: Turn) -> tuple[Turn, list[Reply]]:
    """A recording with no words beside it is the message. The reply shows what was heard."""
    recording = next((each for each in turn.attachments if each.transcript or _kind(each) == "audio"), None)
    if not recording or turn.text not in ("", recording.transcript.strip()):
        return turn, []
    try:
        heard = (recording.transcript or await _transcribed(turn, recording)).strip()[:_LONGEST_TRANSCRIPT]
    except ToolError as error:
        return turn, [Reply.of(escape_markdown(localize(error.message, turn.language)))]
    if not heard:
        return turn, []
    request = replace(
        turn.request, text=heard, language=language_of(heard, turn.language, answering=False), waivable=False
    )
    turn = replace(
        turn, text=heard, request=request, attachments=tuple(a for a in turn.attachments if a is not recording)
    )
    return turn, [turn.line("turn.heard", text=heard)]


async def keep_attachments(turn: Turn) -> None:
    """Fetch those that something here could use, as the session's files. Raises `ToolError`."""
    takes_any = any(file_arguments(turn.assistant.registry[name]) for name in turn.allowed)
    wanted = [each for each in turn.attachments if each.reference and (takes_any or _is_readable(turn, each))]
    turn.session.files = []
    turn.session.files = [await _kept(turn, each) for each in wanted[:_MOST_KEPT]]
    if not takes_any:  # "This one" now points at the attachment, and not at an earlier order.
        turn.assistant.matcher.hear_quote(turn.session.working, "")


async def load(turn: Turn, kept: KeptFile) -> File:
    """Raises `ToolError`."""
    if file := await turn.assistant.files.load(turn.person.id, kept.id):
        kept.used = True
        return file
    raise ToolError("FILE_GONE", in_each_language("calls.file_gone", name=kept.name))


async def pictures(turn: Turn) -> list[File]:
    """Those of this message, if the model can see them."""
    seen = [each for each in turn.session.files if turn.attachments and _sees(turn) and _kind(each) == "image"]
    return [await load(turn, each) for each in seen]


def kept_sheet(turn: Turn) -> KeptFile | None:
    return next((each for each in turn.session.files if _is_a_sheet(each)), None)


def file_arguments(tool: ToolSpec) -> list[str]:
    return [name for name, schema in tool.properties.items() if schema.get("format") == "file"]


def with_files(turn: Turn, tool: ToolSpec, params: Arguments, *, from_model: bool) -> Arguments:
    """Code gives a tool its files, in the order that they came. A model cannot name another."""
    names = file_arguments(tool)
    given = {name: value for name, value in params.items() if name not in names or not from_model}
    for name, kept in zip(names, turn.session.files, strict=False):
        given[name], kept.used = f"{kept.id}/{kept.name}", True
    return given


def unused(turn: Turn) -> list[Reply]:
    """Nothing that came with a message is dropped in silence. A file stays for as long as a question is open."""
    session = turn.session
    used = [each.came_as for each in session.files if each.used or session.working.question]
    names = [_name(turn, each) for each in turn.attachments]
    for name in used:
        if name in names:
            names.remove(name)
    if not session.working.question:
        session.files = []
    return [turn.line("turn.attachment_unread", names=", ".join(names)[:200])] if names else []


async def _kept(turn: Turn, attachment: Attachment) -> KeptFile:
    assistant, name = turn.assistant, _name(turn, attachment)
    if not assistant.links[turn.origin.channel].fetch:  # It was uploaded, and so is stored already.
        return KeptFile(id=attachment.reference, name=name, media_type=attachment.media_type, came_as=name)
    file, commit = await _fetched(turn, attachment), Commit()
    try:
        # In a commit of its own, since a preview in this turn may read it.
        file_id = await assistant.files.save(commit, turn.person.id, file, assistant.settings.retention.approvals)
    except UnavailableError:
        raise ToolError("FILE_UNAVAILABLE", in_each_language("turn.file_unavailable", name=name)) from None
    await assistant.store.commit(commit)
    return KeptFile(id=file_id, name=attachment.name or file.name, media_type=file.media_type, came_as=name)


async def _fetched(turn: Turn, attachment: Attachment) -> File:
    fetch, name = turn.assistant.links[turn.origin.channel].fetch, _name(turn, attachment)
    if not fetch:
        return await load(turn, KeptFile(id=attachment.reference, name=name, media_type=""))
    try:
        if (attachment.size or 0) > LARGEST_FILE:
            raise SendError("bad_content", "it is too large")
        async with asyncio.timeout(_FETCH_SECONDS):
            return await fetch(attachment, LARGEST_FILE)
    except (SendError, TimeoutError) as error:
        request_log.warning("an attachment could not be fetched: {}", error)
        too_large = isinstance(error, SendError) and error.fate == "bad_content"
        phrase = "turn.file_too_large" if too_large else "turn.file_unavailable"
        raise ToolError("FILE_UNAVAILABLE", in_each_language(phrase, name=name)) from None


async def _transcribed(turn: Turn, recording: Attachment) -> str:
    models = turn.assistant.models
    if not (models and models.transcriber and recording.reference):
        return ""
    try:
        return await models.transcriber.transcribe(await _fetched(turn, recording))
    except ModelError as error:
        request_log.warning("the transcription model failed: {}", error)
        raise ToolError("NOT_HEARD", in_each_language("turn.not_heard")) from None


def _is_readable(turn: Turn, attachment: Attachment) -> bool:
    """Some platforms tell a file's name and type only when it is fetched."""
    unknown = not (attachment.name or attachment.media_type)
    return unknown or _is_a_sheet(attachment) or (_kind(attachment) == "image" and _sees(turn))


def _sees(turn: Turn) -> bool:
    return bool(turn.assistant.models and turn.assistant.models.main.client.settings.vision)


def _is_a_sheet(file: Attachment | KeptFile) -> bool:
    return is_sheet(File(name=file.name, media_type=file.media_type, content=b""))


def _kind(file: Attachment | KeptFile) -> str:
    stated = file.media_type if file.media_type != "application/octet-stream" else ""
    return (stated or mimetypes.guess_type(file.name)[0] or "").partition("/")[0]


def _name(turn: Turn, attachment: Attachment) -> str:
    return attachment.name or plain("turn.a_picture" if _kind(attachment) == "image" else "turn.a_file", turn.language)
