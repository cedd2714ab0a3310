"""Asking the bot to remember something, and seeing and deleting what it has."""

import re

from reachbot._memory.notebook import LONGEST_NOTE, Note
from reachbot._memory.vectors import content_words
from reachbot._turn.commands.command import command
from reachbot._turn.personal.recall import Recall, unfit
from reachbot._turn.turn import Turn

_FORGET = "(?:forget|忘记|忘掉)"
_DELETE = "(?:forget|delete|remove|clear|erase)"
_NUMBERS = r"(?P<numbers>#?\d{1,6}(?:(?:[ ,、和]|and){1,6}#?\d{1,6})*)"


@command(
    r"(?:(?:(?:can|could) you (?:please )?)?(?:remember|keep in mind)(?: that\b| this\b)?[ :,]+"
    r"(?!(?:to|when|what|how|if|whether) |(?:that|this)$)|(?:你|帮我)?记住(?!了)[ :,]*|(?:帮我)?记一?下[ :,]+)"
    "(?P<text>.+)"
)
async def remember(turn: Turn, match: re.Match[str]) -> bool:
    asks = turn.text.endswith(("?", "？")) and not re.match("can|could", match[0], re.IGNORECASE)
    text, recall = match["text"], Recall(turn)
    if asks or "?" in text or text.endswith("吗"):
        return False
    if not recall.on:
        turn.say("memory.off")
    elif reason := unfit(text):
        turn.scan(text, "the message")
        turn.say(reason, limit=LONGEST_NOTE)
    elif await recall.remember(text):
        turn.say("memory.remembered", text=text)
    else:
        turn.say("memory.full", limit=turn.assistant.settings.memory.limit)
    return True


@command(
    "(?:(?:show|list)(?: me)? )?(?:my |your )?memories",
    "what do you (?:remember(?: about me)?|know about me)",
    "(?:查看|列出)?(?:我的)?记忆(?:列表)?",
    "你(?:都|还)?(?:记得|记住了)(?:我的?|关于我的)?(?:些?什么|哪些)(?:事情?)?",
)
async def list_memories(turn: Turn, match: re.Match[str]) -> bool:
    recall = Recall(turn)
    if _in_private(turn):
        if notes := (await recall.notebook()).notes:
            recall.show("memory.listed" if recall.on else "memory.listed_off", notes)
            turn.say("memory.how_to_forget")
        else:
            turn.say("memory.none" if recall.on else "memory.off")
    return True


@command(
    "(?:what do you remember about|do you remember|what did i (?:tell you|ask you to remember) about"
    "|你?还?记得(?=.+吗$)|你记不记得) ?(?P<subject>.+)"
)
async def ask_about(turn: Turn, match: re.Match[str]) -> bool:
    if turn.model_caller:
        return False  # The answer may be in this conversation, which the model sees as well.
    recall = Recall(turn)
    if _in_private(turn):
        if found := await recall.about(match["subject"]):
            recall.show("memory.found", found)
        else:
            turn.say("memory.not_found" if recall.on else "memory.off")
    return True


@command(
    "forget (?:everything|all)(?: (?:you know |you remember )?about me)?",
    f"{_DELETE} (?:all )?(?:of )?(?:my |your )?memories",
    "(?:忘记|忘掉)(?:关于我的)?(?:所有|全部|一切)",
    "(?:忘记|忘掉|清空|清除|删除)(?:我的)?(?:所有|全部)?的?记忆",
)
async def forget_all(turn: Turn, match: re.Match[str]) -> bool:
    recall = Recall(turn)
    await recall.forget((await recall.notebook()).notes)
    turn.say("memory.forgot_all")
    return True


@command(f"(?:{_DELETE} memor(?:y|ies)|删除记忆|{_FORGET}(?:记忆)?) ?第?{_NUMBERS}条?")
async def forget_numbered(turn: Turn, match: re.Match[str]) -> bool:
    recall = Recall(turn)
    if _in_private(turn):
        numbers = set(map(int, re.findall(r"\d+", match["numbers"])))
        notes = [note for note in (await recall.notebook()).notes if note.number in numbers]
        if missing := numbers - {note.number for note in notes}:
            turn.say("memory.no_such_number", number=min(missing))
        else:
            await _forget(recall, notes)
    return True


@command(f"{_FORGET} ?(?P<subject>.+)")
async def forget_described(turn: Turn, match: re.Match[str]) -> bool:
    """With a question or a card open, "forget the refund" is about that."""
    words, session, recall = content_words(match["subject"]), turn.session, Recall(turn)
    if not words or turn.origin.chat.group or session.working.question or session.just_carded:
        return False
    notes = [note for note in (await recall.notebook()).notes if words <= content_words(note.text)]
    if len(notes) == 1:
        await _forget(recall, notes)
    elif notes:
        recall.show("memory.which", notes)
    return bool(notes)


COMMANDS = (list_memories, remember, ask_about, forget_all, forget_numbered, forget_described)


async def _forget(recall: Recall, notes: list[Note]) -> None:
    await recall.forget(notes)
    recall.show("memory.forgot", notes)


def _in_private(turn: Turn) -> bool:
    if turn.origin.chat.group:
        turn.say("memory.private_only")
    return not turn.origin.chat.group
