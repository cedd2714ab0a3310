"""Messages that lean on what went before: answers, corrections, follow-ups and small talk."""

from dataclasses import dataclass, replace

from pydantic import JsonValue

from reachbot._intent import cues
from reachbot._intent.catalog import Entry, Reading
from reachbot._intent.decisions import Decision
from reachbot._intent.filling import Filling
from reachbot._intent.requests import CERTAIN, Requests
from reachbot._intent.slots import Slot
from reachbot._intent.words import COMMON, FILLERS, fold, key, split, unexplained, vocabulary
from reachbot._types.intent import Arguments
from reachbot._types.working import Call, Option, Question


@dataclass(frozen=True, slots=True)
class Dialogue:
    requests: Requests
    reading: Reading
    reply: str
    """The message as bare words."""

    def decide(self) -> Decision:
        question = self.requests.working.question
        if decision := (question and self._answer(question)) or self._follow_up():
            return decision
        request = self.requests.decide(self.reading)
        if request.kind != "act" and (talk := self._small_talk()):
            return talk
        return (question and self._late_answer(question, request)) or request

    def _answer(self, question: Question) -> Decision | None:
        voice = self.requests.voice
        entry = self._entry(question.call)
        if not entry or not question.call:
            return None
        if option := self._picked(question):
            chosen = self._entry(option)
            return self._resume(chosen, option.params, question) if chosen else None
        slot = entry.slot(question.argument)
        if cues.NEVER_MIND.fullmatch(self.reply) or (slot and cues.CALL_OFF.fullmatch(self.reply)):
            return voice.tell("dropped")
        if slot and slot.kind == "flag" and (cues.YES.fullmatch(self.reply) or cues.NO.fullmatch(self.reply)):
            return self._resume(entry, {**question.call.params, slot.name: not cues.NO.fullmatch(self.reply)}, question)
        if cues.NO.fullmatch(self.reply):
            return voice.tell("dropped" if slot else "say_it_another_way")
        if cues.YES.fullmatch(self.reply):
            return self._again(question)
        return self._value_for(entry, slot, question) if slot else None

    def _picked(self, question: Question) -> Option | None:
        options, typed = question.options, self.reading.message.strip()
        labelled = [o for o in options if o.label == typed] or [o for o in options if key(o.label) == self.reply]
        if labelled or not options:
            return next(iter(labelled), None)
        if len(options) == 1 and not question.argument and cues.YES.fullmatch(self.reply):
            return options[0]
        entry = self._entry(question.call)
        slot = entry.slot(question.argument) if entry else None
        index = cues.numbered(self.reply) if not (slot and slot.kind == "number") else None
        if index is None and (place := cues.position(self.reading.plain)):
            rest = self.reading.without(place[1:])
            index = None if rest.mentions or unexplained(rest.words, FILLERS, cues.FOLLOW_UP_WORDS) else place[0]
        if index is not None and index < len(options):
            return options[index]
        # Part of a label will do, such as a surname or the last digits of a number.
        ending = [o for o in options if question.argument and len(self.reply) > 1 and key(o.label).endswith(self.reply)]
        return ending[0] if len(ending) == 1 and not (slot and slot.kind == "number") else None

    def _value_for(self, entry: Entry, slot: Slot, question: Question) -> Decision | None:
        params = question.call.params if question.call else {}
        filler = self.requests.filler(entry, self.reading)
        if cues.NEGATION.search(self.reading.plain) or cues.SUPPOSING.search(self.reading.plain):
            return None
        filling = filler.fill([slot.name])
        if filling.leftover:
            rest = self.requests.filler(entry, self.reading.without(*filling.used))
            more = rest.fill([other.name for other in entry.slots if other is not slot])
            filling.params |= more.params
            filling.unclear |= more.unclear
            filling.used |= more.used
            filling.leftover = more.leftover
        if slot.kind == "recipient" and (named := self._named()):
            filling = (
                Filling(params={slot.name: named[0]}) if len(named) == 1 else Filling(namesakes={slot.name: named})
            )
        elif slot.shape and not filling.given and len(question.options) > 1 and cues.THEM.search(self.reading.plain):
            filling.several[slot.name] = [option.params[slot.name] for option in question.options]
        elif (
            slot.shape
            and not filling.given
            and len(question.options) == 1
            and cues.REFERENCE.search(self.reading.plain)
        ):
            filling.params = question.options[0].params
        if not filling.given or filling.leftover:
            return None
        words = self.reading.without(*filling.used).words
        strange = unexplained(
            words, FILLERS, cues.FOLLOW_UP_WORDS, vocabulary(map(split, slot.labels)), cues.ANSWER_WORDS
        )
        if strange and filling.used:
            # More than a short reply: it may be a new request, as "where is A?" is when asked what to cancel.
            best = self.requests.catalog.rank(self.reading)[0]
            asks = cues.ASKS_WHAT_HAPPENED.search(self.reading.plain) or cues.ASKS_ABOUT_DOING.search(
                self.reading.plain
            )
            if asks or (best.entry is not entry and best.confidence >= self.requests.threshold):
                return None
        elif strange and slot.kind != "recipient":
            return None
        return self._resume(entry, params, question, filling)

    def _named(self) -> list[JsonValue]:
        name = self.reply.removeprefix("to ").removeprefix("发 ").removeprefix("给 ").removesuffix(" please")
        if name in ("me", "myself", "我", "我 自 己"):
            return [self.requests.me]
        return list(self.requests.catalog.finder.named(name))

    def _late_answer(self, question: Question, request: Decision) -> Decision | None:
        """What is no clear request of its own is still taken as a reply to the open question."""
        entry = self._entry(question.call)
        if not entry or not question.call:
            return None
        sure = request.confidence >= self.requests.threshold
        slot = entry.slot(question.argument)
        if not slot:
            # Asked "look it up or cancel it?", a person may say "cancel".
            option = next((option for option in question.options if option.tool == request.tool), None)
            chosen = self._entry(option)
            if option and chosen and sure and not self.reading.mentions:
                return self._resume(chosen, option.params, question)
            return None
        if sure or len(self.reading.words) > (200 if slot.kind == "text" else 4):
            return None
        typed = self.reading.message.strip()
        value: JsonValue = None
        if slot.kind == "text":
            value = typed
        elif slot.shape and (settled := slot.shape.settle(fold(typed).strip("`.。"))):
            value = slot.typed(settled)
        elif slot.kind == "choice" and "enum" not in slot.schema:
            value = typed
        if value is not None:
            return self._resume(entry, {**question.call.params, slot.name: [value] if slot.many else value}, question)
        if request.kind == "ask" and unexplained(self.reading.words, COMMON):
            return None
        return self._resume(entry, question.call.params, question, Filling(unclear={slot.name: typed}))

    def _resume(self, entry: Entry, params: Arguments, question: Question, filling: Filling | None = None) -> Decision:
        filling = filling or Filling()
        replaced = filling.given
        filling.params = {name: value for name, value in params.items() if name not in replaced} | filling.params
        for name in [*question.unsettled, question.argument or ""]:
            if name not in filling.given and entry.slot(name):
                filling.unclear[name] = ""
        decision = self.requests.complete(entry, filling, CERTAIN)
        return replace(decision, continues=True, direct=len(decision.calls) == 1 and not entry.spec.writes)

    def _again(self, question: Question) -> Decision | None:
        call = question.call
        if not call or any(each.tool not in self.requests.allowed for each in (call, *question.options)):
            return None
        choices = tuple(option.label for option in question.options)
        return Decision(
            kind="ask",
            tool=call.tool,
            params=call.params,
            text=question.text,
            choices=choices,
            question=question,
            continues=True,
        )

    def _follow_up(self) -> Decision | None:
        """The last call again, with another page or with what the message changes."""
        last = self.requests.working.last_call
        entry = self._entry(last)
        if not last or not entry or self.reading.clipped:
            return None
        changes = self._paging(entry, last) or self._changes(entry)
        if not changes:
            return None
        page = changes.params.get("page")
        if isinstance(page, int) and page < 1:
            return self.requests.voice.tell("nothing_more")
        dropped = changes.given | {"page"}
        if entry.spec.writes and not cues.CORRECTION.search(self.reading.plain):
            dropped |= (
                {slot.name for slot in entry.slots if slot.kind == "number"}
                if not cues.LIKEWISE.search(self.reading.plain)
                else set()
            )
        changes.params = {name: value for name, value in last.params.items() if name not in dropped} | changes.params
        decision = self.requests.complete(entry, changes, CERTAIN)
        return replace(decision, continues=True, direct=len(decision.calls) == 1 and not entry.spec.writes)

    def _paging(self, entry: Entry, last: Call) -> Filling | None:
        if entry.spec.writes:
            return None
        if cues.AGAIN.fullmatch(self.reply):
            return Filling(params=dict(last.params))
        step = 1 if cues.NEXT_PAGE.fullmatch(self.reply) else -1 if cues.PREVIOUS_PAGE.fullmatch(self.reply) else 0
        page = last.params.get("page")
        if step and any(slot.kind == "page" for slot in entry.slots):
            return Filling(params={"page": (page if isinstance(page, int) else 1) + step})
        return None

    def _changes(self, entry: Entry) -> Filling | None:
        reading, plain = self.reading, self.reading.plain
        place = cues.position(plain)
        words = reading.without(place[1:]).words if place else reading.words
        labels = vocabulary(split(label) for slot in entry.slots for label in slot.labels)
        if unexplained(words, FILLERS, cues.FOLLOW_UP_WORDS, labels):
            return None
        if entry.spec.writes and not (cues.CORRECTION.search(plain) or cues.LIKEWISE.search(plain)):
            return None
        if negated := cues.negated(plain):
            reading = reading.without(*negated)
        filling = self.requests.filler(entry, reading).fill([s.name for s in entry.slots if s.kind != "message"])
        if cues.THE_OTHER.search(plain) or (place and not filling.given):
            slot = next((slot for slot in entry.slots if slot.shape or slot.kind == "recipient"), None)
            if slot and slot.name not in filling.given:
                self.requests.from_focus(slot, self.reading, filling)
                if slot.name not in filling.given:
                    filling.unclear[slot.name] = ""
        return filling if filling.given and not filling.leftover else None

    def _small_talk(self) -> Decision | None:
        voice = self.requests.voice
        if cues.GREETING.fullmatch(self.reply):
            return voice.suggest("tell", "greeting", self.requests.allowed)
        phrases = (
            (cues.THANKS, "welcome"),
            (cues.NEVER_MIND, "dropped"),
            (cues.NO, "dropped"),
            (cues.YES, "nothing_asked"),
            (cues.NEXT_PAGE, "nothing_more"),
        )
        return next((voice.tell(phrase) for cue, phrase in phrases if cue.fullmatch(self.reply)), None)

    def _entry(self, call: Call | None) -> Entry | None:
        return self.requests.catalog.entries.get(call.tool) if call else None
