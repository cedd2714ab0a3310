"""Stored schedules. Each has one live timer, and a timer that its record does not name does nothing."""

from dataclasses import replace

from pydantic import BaseModel

from reachbot._audit.entries import Entry, audit
from reachbot._calls.presenter import Presenter
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.relative_dates import for_today
from reachbot._calls.replies.addresses import acting_as, report
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.replies.wording import call_text
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.scheduled.unattended import UnattendedRun
from reachbot._calls.scheduled.watches import WatchCondition
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext, Workspace, new_trace_id
from reachbot._store.protocol import ABSENT, Commit, Put, Record
from reachbot._tools.spec import SOURCE
from reachbot._types.intent import Arguments
from reachbot._types.origin import Origin, personal_key
from reachbot._types.phrases import say
from reachbot._types.text import Language

SCHEDULE = "schedule"
CONFIGURED = "schedule/"
LEAST_INTERVAL = 300.0
"""Between the runs of a schedule from chat, and between a run that is made up for and the next."""
_LATE = 60.0


class ScheduledCall(BaseModel, frozen=True):
    """What a schedule does."""

    owner: str
    timing: Timing
    tool: str
    arguments: Arguments
    """As they were asked for: periods are still words, and nothing is bound."""
    request: RequestContext | None = None
    """The one that made it, if that was in chat."""
    destination: str | None = None
    watch: WatchCondition | None = None
    """If set, the schedule is silent until this holds, and then ends."""

    @property
    def tools(self) -> set[str]:
        """Its own, and the one whose result that works on."""
        source = self.arguments.get(SOURCE) if self.tool.startswith("results.") else None
        return {self.tool, str(source.get("tool"))} if isinstance(source, dict) else {self.tool}

    def what(self, workspace: Workspace, language: Language) -> str:
        return call_text(workspace, self.tool, self.arguments, language)

    def when(self, language: Language) -> str:
        return self.watch.words(language) if self.watch else self.timing.words(language)


class StoredSchedule(BaseModel):
    key: str
    plan: ScheduledCall
    due: float
    last_due: float = 0.0
    paused: bool = False
    """Its owner has been told that they may no longer run it."""
    version: int = ABSENT

    @classmethod
    def of(cls, record: Record) -> "StoredSchedule":
        return cls.model_validate_json(record.value).model_copy(update={"version": record.version})

    @property
    def name(self) -> str:
        """Its code, or its key in the config."""
        return self.key.rpartition("/")[2]

    def save(self, commit: Commit) -> None:
        commit.puts.append(Put(self.key, self.model_dump_json(exclude={"version"}), None, self.version))

    def arm(self, commit: Commit) -> None:
        self.save(commit)
        set_timer(commit, Timer(kind=SCHEDULE, subject=f"{self.due!r} {self.key}"), self.due)

    def end(self, commit: Commit, status: str, trace_id: str) -> None:
        commit.puts.append(Put(self.key, None, None))
        self.audit(commit, status, trace_id)

    def audit(self, commit: Commit, status: str, trace_id: str) -> None:
        plan, detail = self.plan, {"schedule": self.name}
        entry = Entry(
            kind="event", status=status, trace_id=trace_id, user=plan.owner, tool=plan.tool, detail={**detail}
        )
        audit(commit, entry)


def own_key(person_id: str, code: str = "") -> str:
    return personal_key(person_id, SCHEDULE, code.upper())


async def listed(workspace: Workspace, prefix: str) -> list[StoredSchedule]:
    found: list[StoredSchedule] = []
    while page := await workspace.store.list(prefix, after=found[-1].key if found else ""):
        found += map(StoredSchedule.of, page)
    return found


async def come_due(workspace: Workspace, commit: Commit, subject: str) -> None:
    """Queue one run, however many were missed, and set the next timer."""
    due, _, key = subject.partition(" ")
    stored = await _load(workspace, key)
    if stored is None or stored.due != float(due):
        return
    now, timing = workspace.clock(), stored.plan.timing
    following = timing.after(stored.due)
    stored.last_due, stored.due = stored.due, following if following > now else timing.after(now)
    stored.arm(commit)
    if now - stored.last_due < _LATE or stored.due - now >= LEAST_INTERVAL:
        run = UnattendedRun(kind="schedule", subject=key, trace_id=new_trace_id(), at=stored.last_due)
        commit.enqueues.append(run.enqueue())


async def run_schedule(workspace: Workspace, commit: Commit, run: UnattendedRun) -> None:
    stored = await _load(workspace, run.subject)
    # Runs that queued behind a slow one give way to the latest.
    if stored is None or stored.last_due != run.at:
        return None
    plan, notifier = stored.plan, Notifier(workspace, commit, run.trace_id)
    request = replace(plan.request or _configured_request(workspace, plan), trace_id=run.trace_id)
    if not _still_permitted(workspace, plan, request.origin):
        return _stop(notifier, stored, request)
    if stored.paused:
        stored.paused = False
        stored.save(commit)
    request = replace(request, origin=replace(request.origin, user=plan.owner))
    dispatcher = ToolDispatcher(workspace, request, commit)
    if plan.watch:
        return await _check(dispatcher, stored, plan.watch)
    stored.audit(commit, "schedule_ran", request.trace_id)
    today = workspace.now(dispatcher.person).date()
    outcome = await dispatcher.call(plan.tool, for_today(workspace.registry.get(plan.tool), plan.arguments, today))
    heading = say("schedules.heading", request.language, name=stored.name, what=plan.what(workspace, request.language))
    return report(notifier, request, heading, (await Presenter(workspace, request).present(outcome)).replies)


async def _check(dispatcher: ToolDispatcher, stored: StoredSchedule, watch: WatchCondition) -> None:
    """A read that fails is tried again at the next check."""
    workspace, request, plan = dispatcher.workspace, dispatcher.request, stored.plan
    outcome = await dispatcher.read(plan.tool, plan.arguments)
    fired = outcome.ending.status == "ok" and watch.holds(outcome.ending.result)
    if not fired and workspace.clock() < watch.expires:
        return
    stored.end(dispatcher.commit, "watch_fired" if fired else "watch_expired", request.trace_id)
    values = {
        "name": stored.name,
        "what": plan.what(workspace, request.language),
        "when": watch.words(request.language),
    }
    heading = say("watches.fired" if fired else "watches.expired", request.language, **values)
    replies = (await Presenter(workspace, request).present(outcome)).replies
    report(Notifier(workspace, dispatcher.commit, request.trace_id), request, "", [Reply.of(heading, *replies[0].body)])


async def _load(workspace: Workspace, key: str) -> StoredSchedule | None:
    record = await workspace.store.get(key)
    return StoredSchedule.of(record) if record else None


def _configured_request(workspace: Workspace, plan: ScheduledCall) -> RequestContext:
    origin = acting_as(workspace, plan.owner, plan.destination)
    language = workspace.settings.language if plan.destination else workspace.directory.identify(origin).language
    return RequestContext(origin=origin, language=language)


def _still_permitted(workspace: Workspace, plan: ScheduledCall, origin: Origin) -> bool:
    person, entry = workspace.directory.identify(origin), workspace.settings.channels.get(origin.channel)
    link = workspace.links.get(origin.channel)
    if not (link and link.speaks_for(person.id) and person.id == plan.owner and person.roles):
        return False
    if origin.chat.shared and not (entry and entry.shared_chats):
        return False
    server_is_down = plan.tool not in workspace.registry and plan.tool.split(".")[0] in workspace.settings.mcp_servers
    return server_is_down or plan.tools <= workspace.guard.offered(person, group=origin.chat.group)


def _stop(notifier: Notifier, stored: StoredSchedule, request: RequestContext) -> None:
    """One from chat ends. One from the config is the admin's to remove, so it waits for its permissions."""
    workspace, plan, language = notifier.workspace, stored.plan, request.language
    if plan.request:
        stored.end(notifier.commit, "schedule_stopped", request.trace_id)
        told = Reply.of(say("schedules.stopped", language, name=stored.name, what=plan.what(workspace, language)))
        origin = request.origin
        still_theirs = plan.owner in (workspace.directory.identify(origin).id, f"{origin.channel}:{origin.account}")
        if still_theirs and origin.channel in workspace.links:
            notifier.send(origin, language, [told])
        else:
            notifier.tell(plan.owner, language, told)
    elif not stored.paused:
        stored.paused = True
        stored.save(notifier.commit)
        stored.audit(notifier.commit, "schedule_stopped", request.trace_id)
        values = {"name": stored.name, "user": plan.owner, "tool": plan.tool}
        notifier.tell(plan.owner, language, Reply.of(say("schedules.paused", language, **values)))
        notifier.tell_admins("schedules.paused", but=plan.owner, **values)
