"""Messages that lean on what went before: answers, corrections, follow-ups and small talk."""

from dataclasses import dataclass, replace

from pydantic import JsonValue

from reachbot._intent import cues
from reachbot._intent.decisions import Decision, asking
from reachbot._intent.dialogue_context import CERTAIN, DialogueContext
from reachbot._intent.extraction import ExtractedArguments
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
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
_LACKS_IT = pattern("cues.lacks_it")
_A_YEAR = pattern("cues.a_year")
_SMALL_TALK = (
    (cues.THANKS, "welcome"),
    (cues.NEVER_MIND, "dropped"),
    (cues.NO, "dropped"),
    (cues.YES, "nothing_asked"),
    (cues.NEXT_PAGE, "nothing_more"),
)


def decide(context: DialogueContext, parsed: ParsedMessage) -> Decision:
    reply, question = key(parsed.text), context.working.question
    profile = context.catalog.profiles.get(question.call.tool) if question else None
    answer = _Answer(context, parsed, reply, question, profile) if question and profile else None
    if not answer and _calls_off_a_write(context, reply):
        return context.writer.tell("use_the_card")
    if decision := (answer and answer.clear()) or _follow_up(context, parsed, reply):
        return decision
    request = understand(context, parsed)
    if request.confidence < context.threshold or not unexplained(parsed.words, COMMON):
        # With no tool for it, a greeting is small talk; and "ok" alone is never a request about what is in focus.
        is_own = request.tool and reply in context.catalog.profiles[request.tool].words and request.kind == "act"
        if not is_own and cues.GREETING.fullmatch(reply):
            return replace(context.writer.suggest("tell", "greeting", context.allowed), small_talk=True)
        if not is_own and (phrase := next((phrase for cue, phrase in _SMALL_TALK if cue.fullmatch(reply)), None)):
            return replace(context.writer.tell(phrase), small_talk=phrase == "welcome")
    return (answer and answer.unless(request)) or request


@dataclass(frozen=True, slots=True)
class _Answer:
    """A message read as the answer to the open question."""

    context: DialogueContext
    parsed: ParsedMessage
    reply: str
    question: Question
    profile: ToolProfile

    @property
    def slot(self) -> Slot | None:
        return self.profile.slot(self.question.argument)

    def clear(self) -> Decision | None:
        slot, writer = self.slot, self.context.writer
        if option := self._picked():
            return self._resume(option, ExtractedArguments())
        if cues.NEVER_MIND.fullmatch(self.reply) or (slot and cues.CALL_OFF.fullmatch(self.reply)):
            return writer.tell("dropped")
        if slot and slot.shape and not self.parsed.mentions and _LACKS_IT.search(self.parsed.plain):
            return self._without_the_identifier(slot)
        yes, no = cues.YES.fullmatch(self.reply), cues.NO.fullmatch(self.reply)
        if slot and slot.kind == "flag" and (yes or no):
            return self._resume(self.question.call, ExtractedArguments({slot.name: not no}))
        if no:
            return writer.tell("dropped" if slot else "say_it_another_way")
        if yes and all(call.tool in self.context.allowed for call in (self.question.call, *self.question.options)):
            return replace(asking(self.question), continues=True)
        if not slot:
            return self._with_more_to_go_on()
        extracted = self._value(slot)
        decision = extracted and self._resume(self.question.call, extracted)
        if not (extracted and decision):
            return None
        return writer.leaving_out(decision, self.parsed.quoted((m.start, m.end) for m in extracted.leftover))

    def unless(self, request: Decision) -> Decision | None:
        """What is no clear request of its own is still taken as a reply."""
        sure, slot = request.confidence >= self.context.threshold, self.slot
        if not slot:
            # Asked "look it up or cancel it?", a person may say "cancel".
            option = next((option for option in self.question.options if option.tool == request.tool), None)
            return self._resume(option, ExtractedArguments()) if option and sure and not self.parsed.mentions else None
        # Asked what a ticket is about, "the server is down" is no request to check the servers.
        sure &= not (slot.kind == "text" and self.profile.spec.writes and cues.DECLARES.match(self.parsed.plain))
        if sure or not self.reply or (len(self.parsed.words) > _SHORT_REPLY and slot.kind != "text"):
            return None
        typed = self.parsed.message.strip()
        value: JsonValue = typed.strip('"“”「」') if slot.takes_text else None
        if slot.shape and (settled := slot.shape.settle(fold(typed).strip("`.。"))):
            value = slot.typed(settled)
        if value:
            return self._resume(self.question.call, ExtractedArguments({slot.name: [value] if slot.many else value}))
        if request.kind == "ask" and unexplained(self.parsed.words, COMMON):
            return None
        return self._resume(self.question.call, ExtractedArguments(unclear={slot.name: typed}))

    def _without_the_identifier(self, slot: Slot) -> Decision | None:
        """ "I don't have the number" leaves the question open. Beside a new request, it is only an aside."""
        known = CHATTER, cues.POINTING_WORDS, self.profile.labels, self.context.catalog.noun_words
        if len(unexplained(split(_LACKS_IT.sub(" ", self.parsed.plain)), *known)) > 1:
            return None
        label = self.profile.spec.argument_label(slot.name, self.context.writer.language)
        return replace(self.context.writer.tell("when_you_have_it", label=label), question=self.question)

    def _with_more_to_go_on(self) -> Decision | None:
        """Asked whether they want to cancel an order, a person may just give its number."""
        extracted = self.context.extractor(self.profile, self.parsed).fill()
        adds = extracted.given and extracted.given.isdisjoint(self.question.call.params) and not extracted.leftover
        if not adds or not self.question.request or unexplained(self.parsed.words, FILLERS):
            return None
        together = self.context.catalog.read(f"{self.question.request} {self.parsed.typed}")
        decision = understand(self.context, together)
        if len(self.question.options) == 1 and decision.question and not decision.question.argument:
            # With one thing offered, its number is a yes.
            is_a_yes = decision.tool == self.profile.name and not cues.negated(together.plain) and not together.supposes
            decision = (is_a_yes and self._resume(self.question.call, extracted)) or decision
        return replace(decision, continues=True, direct=False)

    def _picked(self) -> Option | None:
        options, slot, typed = self.question.options, self.slot, self.parsed.message.strip()
        labelled = [o for o in options if o.label == typed] or [o for o in options if key(o.label) == key(typed)]
        if labelled or not options:
            return next(iter(labelled), None)
        if len(options) == 1 and not slot and cues.YES.fullmatch(self.reply):
            return options[0]
        position = cues.position(self.parsed.plain)
        rest = self.parsed.without(position.span) if position else self.parsed
        if position and not rest.mentions and not unexplained(rest.words, FILLERS, cues.FOLLOW_UP_WORDS):
            return next(iter(options[position.place :]), None)
        if slot and slot.kind == "number":
            return None
        if (place := cues.numbered(self.reply)) is not None:
            return next(iter(options[place:]), None)
        # The end of a label will do, such as a surname or the last part of a number.
        ending = [option for option in options if slot and key(option.label).endswith(f" {self.reply}")]
        return ending[0] if len(ending) == 1 else None

    def _value(self, slot: Slot) -> ExtractedArguments | None:
        parsed, options = self.parsed, self.question.options
        if cues.negated(parsed.plain) or parsed.supposes or slot.kind == "text":
            return None
        if any(start for start, _ in second_requests(self.profile, parsed)):
            return None
        if slot.kind == "recipient" and (named := self._named()):
            return (
                ExtractedArguments({slot.name: named[0]})
                if len(named) == 1
                else ExtractedArguments(namesakes={slot.name: named})
            )
        extracted = self._values(slot)
        if slot.shape and not extracted.given and not unexplained(parsed.words, FILLERS, cues.POINTING_WORDS):
            if cues.THEM.search(parsed.plain) and len(options) > 1:
                return ExtractedArguments(several={slot.name: [option.params[slot.name] for option in options]})
            if cues.PRONOUN.search(parsed.plain) and len(options) == 1:
                return ExtractedArguments(dict(options[0].params))
        # Asked for an order's number, people add their name and address.
        others = [m for m in extracted.leftover if not (slot.shape and (m.unit == "name" or m.type == "email"))]
        if not extracted.given or others or extracted.inferred:
            return None
        words = parsed.without(*extracted.used).words
        if unexplained(
            words, FILLERS, cues.FOLLOW_UP_WORDS - cues.LOOKING_WORDS, cues.POINTING_WORDS, self.profile.labels
        ):
            # More than a short reply may be a new request, as "where is A?" is when asked what to cancel.
            best = self.context.catalog.rank(parsed)[0]
            asks = cues.ASKS_WHAT_HAPPENED.search(parsed.plain) or cues.ASKS_ABOUT_DOING.search(parsed.plain)
            if (asks and self.profile.spec.writes) or (
                best.profile is not self.profile and best.confidence >= self.context.unsure
            ):
                return None
        return extracted

    def _values(self, slot: Slot) -> ExtractedArguments:
        """The argument that was asked for comes first, so a bare number is its value."""
        others = [other.name for other in self.profile.slots if other is not slot and other.kind != "message"]
        extractor = self.context.extractor(self.profile, self.parsed)
        extracted = extractor.fill([slot.name])
        return extractor.fill(others, extracted) if extracted.leftover else extracted

    def _named(self) -> list[JsonValue]:
        name = pattern("replies.around_a_name").sub("", self.reply)
        return [self.context.me] if cues.MYSELF.fullmatch(name) else [*self.context.catalog.finder.named(name)]

    def _resume(self, call: ToolCall, extracted: ExtractedArguments) -> Decision | None:
        profile = self.context.catalog.profiles.get(call.tool)
        if not profile:
            return None
        _keep(extracted, call.params)
        # What the request left ambiguous is still to be settled, even where the argument is optional.
        request = self.context.catalog.read(self.question.request)
        earlier = self.context.fill(profile, request) if self.question.request else ExtractedArguments()
        given = extracted.given
        extracted.several |= {name: values for name, values in earlier.several.items() if name not in given}
        extracted.alternatives |= earlier.alternatives - given
        extracted.namesakes |= {name: values for name, values in earlier.namesakes.items() if name not in given}
        extracted.unclear |= {name: words for name, words in earlier.unclear.items() if name not in given}
        if self.question.argument and self.question.argument not in extracted.given:
            extracted.unclear[self.question.argument] = ""
        decision = _continued(self.context, profile, extracted, self.question.request)
        if self.question.argument:
            return decision
        # Only now is it known which tool was meant, and so what it leaves out.
        unnamed = [w for w in self.context.unapplied(profile, request, earlier).words if w not in self.question.text]
        return self.context.writer.leaving_out(decision, unnamed)


def _calls_off_a_write(context: DialogueContext, reply: str) -> bool:
    """Right after a refund was proposed, a bare "cancel" is about the refund and not about its order."""
    profile = context.catalog.profiles.get(context.working.last_call.tool) if context.working.last_call else None
    return bool(
        profile and profile.spec.writes and any(c.fullmatch(reply) for c in (cues.CALL_OFF, cues.NEVER_MIND, cues.NO))
    )


def _follow_up(context: DialogueContext, parsed: ParsedMessage, reply: str) -> Decision | None:
    """The last call again, on another page or with what the message changes."""
    last = context.working.last_call
    profile = context.catalog.profiles.get(last.tool) if last else None
    if not last or not profile or profile.spec.understand or parsed.clipped:
        return None
    step = (
        None
        if profile.spec.writes
        else _paging(context, profile, last, reply) or _other_name(context, profile, last, parsed)
    )
    changes = step or _changes(context, profile, parsed)
    if not changes:
        return None
    if changes.params.get("page") == 0:
        return context.writer.tell("nothing_more")
    if not step and not _A_YEAR.search(parsed.text):
        # After "May 2024", "and June?" may not mean the latest June.
        replaced = changes.params.keys() & last.params.keys()
        changes.inferred |= any(_A_YEAR.search(str(last.params[name])) for name in replaced)
    # "B too" after a refund does not say that the amount is the same.
    amounts = profile.spec.writes and not cues.CORRECTION.search(parsed.plain)
    dropped = {slot.name for slot in profile.slots if slot.kind == "page" or (amounts and slot.kind == "number")}
    _keep(changes, {name: value for name, value in last.params.items() if name not in dropped})
    return _continued(context, profile, changes, "")


def _paging(context: DialogueContext, profile: ToolProfile, last: ToolCall, reply: str) -> ExtractedArguments | None:
    for slot in profile.slots:
        goes_back = slot.kind == "period" and cues.BEFORE_THAT.fullmatch(reply)
        period = parse_period(str(last.params.get(slot.name)), context.today) if goes_back else None
        if period and (earlier := period_before(period, reply)):
            return ExtractedArguments({slot.name: str(earlier)})
    if cues.AGAIN.fullmatch(reply) and not any(reply in other.verbs for other in context.catalog.profiles.values()):
        return ExtractedArguments(dict(last.params))
    step = 1 if cues.NEXT_PAGE.fullmatch(reply) else -1 if cues.PREVIOUS_PAGE.fullmatch(reply) else 0
    page = last.params.get("page")
    if step and any(slot.kind == "page" for slot in profile.slots):
        return ExtractedArguments({"page": (page if isinstance(page, int) else 1) + step})
    return None


def _other_name(
    context: DialogueContext, profile: ToolProfile, last: ToolCall, parsed: ParsedMessage
) -> ExtractedArguments | None:
    """A name may have no capitals to show it, but 那…呢 or "what about" after a search by name does."""
    searched = [slot.name for slot in profile.slots if slot.kind == "text" and last.params.get(slot.name)]
    about = cues.WHAT_ABOUT.fullmatch(parsed.plain) if len(searched) == 1 and not parsed.mentions else None
    if not about or find_periods(parsed.plain, context.today):
        return None
    name = parsed.as_typed(*about.span(about.lastindex or 0))
    words = split(name.lower())
    strange = unexplained(
        words, CHATTER, cues.FOLLOW_UP_WORDS, cues.POINTING_WORDS, profile.frame or context.catalog.words
    )
    is_a_name = strange == words if name.isascii() else len(strange) > 1
    return ExtractedArguments({searched[0]: name}, inferred=True) if is_a_name else None


def _changes(context: DialogueContext, profile: ToolProfile, parsed: ParsedMessage) -> ExtractedArguments | None:
    plain = parsed.plain
    position = cues.position(plain)
    words = parsed.without(position.span).words if position else parsed.words
    known = cues.FOLLOW_UP_WORDS - cues.LOOKING_WORDS if profile.spec.writes else cues.FOLLOW_UP_WORDS
    if profile.spec.action == "send":
        known |= listed_words("words.sending")
    if unexplained(words, FILLERS, known, profile.labels) or pattern("cues.whose").search(plain):
        return None
    if unexplained(words, FILLERS, known) and not (profile.spec.writes or cues.LEANS_BACK.search(plain)):
        return None
    if profile.spec.writes and ("?" in plain or not (cues.CORRECTION.search(plain) or cues.LIKEWISE.search(plain))):
        return None
    rest = parsed.without(*cues.negated(plain))
    extracted = context.extractor(profile, rest).fill([slot.name for slot in profile.slots if slot.kind != "message"])
    slot = next((slot for slot in profile.slots if slot.kind in ("identifier", "recipient")), None)
    rejects = slot and any(m.type == slot.type for m in parsed.mentions if m not in rest.mentions)
    if slot and slot.name not in extracted.given and (position or rejects or cues.THE_OTHER.search(plain)):
        if not rejects or cues.THE_OTHER.search(plain):
            from_focus(slot, parsed, extracted, context.working)
        if slot.name not in extracted.given:
            extracted.unclear[slot.name] = ""
    extracted.inferred |= bool(pattern("cues.ruling_out").match(plain))
    return extracted if extracted.given and not extracted.leftover else None


def _keep(extracted: ExtractedArguments, params: Arguments) -> None:
    replaced = extracted.given
    extracted.params = {name: value for name, value in params.items() if name not in replaced} | extracted.params


def _continued(context: DialogueContext, profile: ToolProfile, extracted: ExtractedArguments, request: str) -> Decision:
    decision = context.complete(profile, extracted, CERTAIN, request)
    direct = (
        len(decision.calls) == 1
        and not profile.spec.writes
        and profile.name in context.allowed
        and not extracted.inferred
    )
    return replace(decision, continues=True, direct=direct)
