"""Messages that lean on what went before: answers, corrections, follow-ups and small talk."""

from dataclasses import dataclass, replace

from pydantic import JsonValue

from reachbot._intent import cues
from reachbot._intent.conversation import CERTAIN, Conversation
from reachbot._intent.decisions import Decision, asking
from reachbot._intent.entries import Entry
from reachbot._intent.filling import Filling
from reachbot._intent.reading import Reading
from reachbot._intent.references import from_focus
from reachbot._intent.requests import understand
from reachbot._intent.slots import Slot
from reachbot._intent.unapplied import second_requests
from reachbot._intent.words import CHATTER, COMMON, FILLERS, fold, key, split, unexplained
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words
from reachbot._types.period_words import find_periods, parse_period, period_before
from reachbot._types.working import Option, Question, ToolCall

_SHORT_REPLY = 6
_A_YEAR = pattern("cues.a_year")
_SMALL_TALK = (
    (cues.THANKS, "welcome"),
    (cues.NEVER_MIND, "dropped"),
    (cues.NO, "dropped"),
    (cues.YES, "nothing_asked"),
    (cues.NEXT_PAGE, "nothing_more"),
)


def decide(talk: Conversation, reading: Reading) -> Decision:
    reply, question = key(reading.text), talk.working.question
    entry = talk.catalog.entries.get(question.call.tool) if question else None
    answer = _Answer(talk, reading, reply, question, entry) if question and entry else None
    if not answer and _calls_off_a_write(talk, reply):
        return talk.voice.tell("use_the_card")
    if decision := (answer and answer.clear()) or _follow_up(talk, reading, reply):
        return decision
    request = understand(talk, reading)
    if request.confidence < talk.threshold or not unexplained(reading.words, COMMON):
        # With no tool for it, a greeting is small talk; and "ok" alone is never a request about what is in focus.
        is_own = request.tool and reply in talk.catalog.entries[request.tool].words and request.kind == "act"
        if not is_own and cues.GREETING.fullmatch(reply):
            return talk.voice.suggest("tell", "greeting", talk.allowed)
        if not is_own and (phrase := next((phrase for cue, phrase in _SMALL_TALK if cue.fullmatch(reply)), None)):
            return talk.voice.tell(phrase)
    return (answer and answer.unless(request)) or request


@dataclass(frozen=True, slots=True)
class _Answer:
    """A message read as the answer to the open question."""

    talk: Conversation
    reading: Reading
    reply: str
    question: Question
    entry: Entry

    @property
    def slot(self) -> Slot | None:
        return self.entry.slot(self.question.argument)

    def clear(self) -> Decision | None:
        slot, voice = self.slot, self.talk.voice
        if option := self._picked():
            return self._resume(option, Filling())
        if cues.NEVER_MIND.fullmatch(self.reply) or (slot and cues.CALL_OFF.fullmatch(self.reply)):
            return voice.tell("dropped")
        yes, no = cues.YES.fullmatch(self.reply), cues.NO.fullmatch(self.reply)
        if slot and slot.kind == "flag" and (yes or no):
            return self._resume(self.question.call, Filling({slot.name: not no}))
        if no:
            return voice.tell("dropped" if slot else "say_it_another_way")
        if yes and all(call.tool in self.talk.allowed for call in (self.question.call, *self.question.options)):
            return replace(asking(self.question), continues=True)
        if not slot:
            return self._with_more_to_go_on()
        filling = self._value(slot)
        return self._resume(self.question.call, filling) if filling else None

    def unless(self, request: Decision) -> Decision | None:
        """What is no clear request of its own is still taken as a reply."""
        sure, slot = request.confidence >= self.talk.threshold, self.slot
        if not slot:
            # Asked "look it up or cancel it?", a person may say "cancel".
            option = next((option for option in self.question.options if option.tool == request.tool), None)
            return self._resume(option, Filling()) if option and sure and not self.reading.mentions else None
        # Asked what a ticket is about, "the server is down" is no request to check the servers.
        sure &= not (slot.kind == "text" and self.entry.spec.writes and cues.DECLARES.match(self.reading.plain))
        if sure or not self.reply or (len(self.reading.words) > _SHORT_REPLY and slot.kind != "text"):
            return None
        typed = self.reading.message.strip()
        value: JsonValue = typed.strip('"“”「」') if slot.takes_text else None
        if slot.shape and (settled := slot.shape.settle(fold(typed).strip("`.。"))):
            value = slot.typed(settled)
        if value:
            return self._resume(self.question.call, Filling({slot.name: [value] if slot.many else value}))
        if request.kind == "ask" and unexplained(self.reading.words, COMMON):
            return None
        return self._resume(self.question.call, Filling(unclear={slot.name: typed}))

    def _with_more_to_go_on(self) -> Decision | None:
        """Asked whether they want to cancel an order, a person may just give its number."""
        filling = self.talk.filler(self.entry, self.reading).fill()
        adds = filling.given and filling.given.isdisjoint(self.question.call.params) and not filling.leftover
        if not adds or not self.question.request or unexplained(self.reading.words, FILLERS):
            return None
        together = self.talk.catalog.read(f"{self.question.request} {self.reading.typed}")
        return replace(understand(self.talk, together), continues=True, direct=False)

    def _picked(self) -> Option | None:
        options, slot, typed = self.question.options, self.slot, self.reading.message.strip()
        labelled = [o for o in options if o.label == typed] or [o for o in options if key(o.label) == key(typed)]
        if labelled or not options:
            return next(iter(labelled), None)
        if len(options) == 1 and not slot and cues.YES.fullmatch(self.reply):
            return options[0]
        position = cues.position(self.reading.plain)
        rest = self.reading.without(position.span) if position else self.reading
        if position and not rest.mentions and not unexplained(rest.words, FILLERS, cues.FOLLOW_UP_WORDS):
            return next(iter(options[position.place :]), None)
        if slot and slot.kind == "number":
            return None
        if (place := cues.numbered(self.reply)) is not None:
            return next(iter(options[place:]), None)
        # The end of a label will do, such as a surname or the last part of a number.
        ending = [option for option in options if slot and key(option.label).endswith(f" {self.reply}")]
        return ending[0] if len(ending) == 1 else None

    def _value(self, slot: Slot) -> Filling | None:
        reading, options = self.reading, self.question.options
        if cues.negated(reading.plain) or reading.supposes or slot.kind == "text":
            return None
        if any(start for start, _ in second_requests(self.entry, reading)):
            return None
        if slot.kind == "recipient" and (named := self._named()):
            return Filling({slot.name: named[0]}) if len(named) == 1 else Filling(namesakes={slot.name: named})
        filling = self._values(slot)
        if slot.shape and not filling.given and not unexplained(reading.words, FILLERS, cues.POINTING_WORDS):
            if cues.THEM.search(reading.plain) and len(options) > 1:
                return Filling(several={slot.name: [option.params[slot.name] for option in options]})
            if cues.PRONOUN.search(reading.plain) and len(options) == 1:
                return Filling(dict(options[0].params))
        if not filling.given or filling.leftover or filling.inferred:
            return None
        words = reading.without(*filling.used).words
        if unexplained(
            words, FILLERS, cues.FOLLOW_UP_WORDS - cues.LOOKING_WORDS, cues.POINTING_WORDS, self.entry.labels
        ):
            # More than a short reply may be a new request, as "where is A?" is when asked what to cancel.
            best = self.talk.catalog.rank(reading)[0]
            asks = cues.ASKS_WHAT_HAPPENED.search(reading.plain) or cues.ASKS_ABOUT_DOING.search(reading.plain)
            if (asks and self.entry.spec.writes) or (
                best.entry is not self.entry and best.confidence >= self.talk.unsure
            ):
                return None
        return filling

    def _values(self, slot: Slot) -> Filling:
        """The argument that was asked for comes first, so a bare number is its value."""
        others = [other.name for other in self.entry.slots if other is not slot and other.kind != "message"]
        filler = self.talk.filler(self.entry, self.reading)
        filling = filler.fill([slot.name])
        return filler.fill(others, filling) if filling.leftover else filling

    def _named(self) -> list[JsonValue]:
        name = pattern("replies.around_a_name").sub("", self.reply)
        return [self.talk.me] if cues.MYSELF.fullmatch(name) else [*self.talk.catalog.finder.named(name)]

    def _resume(self, call: ToolCall, filling: Filling) -> Decision | None:
        entry = self.talk.catalog.entries.get(call.tool)
        if not entry:
            return None
        _keep(filling, call.params)
        # What the request left ambiguous is still to be settled, even where the argument is optional.
        request = self.talk.catalog.read(self.question.request)
        earlier = self.talk.fill(entry, request) if self.question.request else Filling()
        given = filling.given
        filling.several |= {name: values for name, values in earlier.several.items() if name not in given}
        filling.alternatives |= earlier.alternatives - given
        filling.namesakes |= {name: values for name, values in earlier.namesakes.items() if name not in given}
        filling.unclear |= {name: words for name, words in earlier.unclear.items() if name not in given}
        if self.question.argument and self.question.argument not in filling.given:
            filling.unclear[self.question.argument] = ""
        decision = _continued(self.talk, entry, filling, self.question.request)
        if self.question.argument:
            return decision
        # Only now is it known which tool was meant, and so what it leaves out.
        unnamed = [w for w in self.talk.unapplied(entry, request, earlier).words if w not in self.question.text]
        return self.talk.voice.leaving_out(decision, unnamed)


def _calls_off_a_write(talk: Conversation, reply: str) -> bool:
    """Right after a refund was proposed, a bare "cancel" is about the refund and not about its order."""
    entry = talk.catalog.entries.get(talk.working.last_call.tool) if talk.working.last_call else None
    return bool(
        entry and entry.spec.writes and any(c.fullmatch(reply) for c in (cues.CALL_OFF, cues.NEVER_MIND, cues.NO))
    )


def _follow_up(talk: Conversation, reading: Reading, reply: str) -> Decision | None:
    """The last call again, on another page or with what the message changes."""
    last = talk.working.last_call
    entry = talk.catalog.entries.get(last.tool) if last else None
    if not last or not entry or reading.clipped:
        return None
    step = None if entry.spec.writes else _paging(talk, entry, last, reply) or _other_name(talk, entry, last, reading)
    changes = step or _changes(talk, entry, reading)
    if not changes:
        return None
    if changes.params.get("page") == 0:
        return talk.voice.tell("nothing_more")
    for name in changes.params.keys() & last.params.keys() if not step else ():
        # After "May 2024", "and June?" may not mean the latest June.
        changes.inferred |= bool(_A_YEAR.search(str(last.params[name]))) and not _A_YEAR.search(reading.text)
    # "B too" after a refund does not say that the amount is the same.
    amounts = entry.spec.writes and not cues.CORRECTION.search(reading.plain)
    dropped = {slot.name for slot in entry.slots if slot.kind == "page" or (amounts and slot.kind == "number")}
    _keep(changes, {name: value for name, value in last.params.items() if name not in dropped})
    return _continued(talk, entry, changes, "")


def _paging(talk: Conversation, entry: Entry, last: ToolCall, reply: str) -> Filling | None:
    for slot in entry.slots if cues.BEFORE_THAT.fullmatch(reply) else ():
        period = parse_period(str(last.params.get(slot.name)), talk.today) if slot.kind == "period" else None
        if period and (earlier := period_before(period, reply)):
            return Filling({slot.name: str(earlier)})
    if cues.AGAIN.fullmatch(reply) and not any(reply in other.verbs for other in talk.catalog.entries.values()):
        return Filling(dict(last.params))
    step = 1 if cues.NEXT_PAGE.fullmatch(reply) else -1 if cues.PREVIOUS_PAGE.fullmatch(reply) else 0
    page = last.params.get("page")
    if step and any(slot.kind == "page" for slot in entry.slots):
        return Filling({"page": (page if isinstance(page, int) else 1) + step})
    return None


def _other_name(talk: Conversation, entry: Entry, last: ToolCall, reading: Reading) -> Filling | None:
    """A name may have no capitals to show it, but 那…呢 or "what about" after a search by name does."""
    searched = [slot.name for slot in entry.slots if slot.kind == "text" and last.params.get(slot.name)]
    about = cues.WHAT_ABOUT.fullmatch(reading.plain) if len(searched) == 1 and not reading.mentions else None
    if not about or find_periods(reading.plain, talk.today):
        return None
    name = reading.as_typed(*about.span(about.lastindex or 0))
    words = split(name.lower())
    strange = unexplained(words, CHATTER, cues.FOLLOW_UP_WORDS, cues.POINTING_WORDS, entry.frame or talk.catalog.words)
    is_a_name = strange == words if name.isascii() else len(strange) > 1
    return Filling({searched[0]: name}, inferred=True) if is_a_name else None


def _changes(talk: Conversation, entry: Entry, reading: Reading) -> Filling | None:
    plain = reading.plain
    position = cues.position(plain)
    words = reading.without(position.span).words if position else reading.words
    known = cues.FOLLOW_UP_WORDS - cues.LOOKING_WORDS if entry.spec.writes else cues.FOLLOW_UP_WORDS
    if entry.spec.action == "send":
        known |= listed_words("words.sending")
    if unexplained(words, FILLERS, known, entry.labels) or pattern("cues.whose").search(plain):
        return None
    if unexplained(words, FILLERS, known) and not (entry.spec.writes or cues.LEANS_BACK.search(plain)):
        return None
    if entry.spec.writes and ("?" in plain or not (cues.CORRECTION.search(plain) or cues.LIKEWISE.search(plain))):
        return None
    rest = reading.without(*cues.negated(plain))
    filling = talk.filler(entry, rest).fill([slot.name for slot in entry.slots if slot.kind != "message"])
    slot = next((slot for slot in entry.slots if slot.kind in ("identifier", "recipient")), None)
    rejects = slot and any(m.type == slot.type for m in reading.mentions if m not in rest.mentions)
    if slot and slot.name not in filling.given and (position or rejects or cues.THE_OTHER.search(plain)):
        if not rejects or cues.THE_OTHER.search(plain):
            from_focus(slot, reading, filling, talk.working)
        if slot.name not in filling.given:
            filling.unclear[slot.name] = ""
    filling.inferred |= bool(pattern("cues.ruling_out").match(plain))
    return filling if filling.given and not filling.leftover else None


def _keep(filling: Filling, params: Arguments) -> None:
    replaced = filling.given
    filling.params = {name: value for name, value in params.items() if name not in replaced} | filling.params


def _continued(talk: Conversation, entry: Entry, filling: Filling, request: str) -> Decision:
    decision = talk.complete(entry, filling, CERTAIN, request)
    direct = len(decision.calls) == 1 and not entry.spec.writes and entry.name in talk.allowed and not filling.inferred
    return replace(decision, continues=True, direct=direct)
