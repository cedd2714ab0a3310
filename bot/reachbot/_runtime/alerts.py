"""Sums of the audit log, and the alerts that they raise. Both follow the log, so they see every replica's work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from reachbot._audit import stats
from reachbot._audit.chain import BATCH
from reachbot._audit.entries import AUDIT_LOG, Entry, audit
from reachbot._audit.search import Found
from reachbot._audit.stats import Bucket
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._config.alerts import Alerts
from reachbot._observe.logs import request_log
from reachbot._store.protocol import Commit, Lease, Put
from reachbot._types.phrases import plain, say

SLICES = 10
"""The window moves on by one of these. An incident ends once all has been well for as long."""

_RECORD = "audit/recent"
_REPLY_TIME = ""


class Recent(BaseModel):
    through: int = 0
    slices: list[Bucket] = []
    incidents: dict[str, float | None] = {}
    """For a tool or the reply time, since when it has been well again."""

    def add(self, founds: Sequence[Found], window: float, now: float) -> None:
        width = window / SLICES
        self.slices = [each for each in self.slices if each.start + width > now - window]
        for found in founds:
            self.through = found.seq
            if found.at > now - window:
                if not self.slices or found.at >= self.slices[-1].start + width:
                    self.slices.append(Bucket(start=found.at))
                self.slices[-1].add(found.entry)


@dataclass(frozen=True, slots=True)
class Measurement:
    subject: str
    count: int
    bad: bool
    value: str
    limit: str


async def tally(workspace: Workspace, lease: Lease) -> bool:
    """Take in the new entries, and say whether an incident is open. An alert is sent by the commit that notes it."""
    store, more = workspace.store, True
    record = await store.get(_RECORD)
    recent = Recent.model_validate_json(record.value) if record else Recent()
    while more:
        founds = [Found.of(each) for each in await store.read(AUDIT_LOG, after=recent.through, limit=BATCH)]
        more, incidents = len(founds) == BATCH, dict(recent.incidents)
        commit = Commit(fence=lease, puts=await stats.with_added(store, founds))
        recent.add(founds, workspace.settings.alerts.window, workspace.clock())
        _judge(workspace, commit, recent)
        if founds or incidents != recent.incidents:
            commit.puts.append(Put(_RECORD, recent.model_dump_json(), None))
            await store.commit(commit)
    return bool(recent.incidents)


def _judge(workspace: Workspace, commit: Commit, recent: Recent) -> None:
    settings, now = workspace.settings.alerts, workspace.clock()
    # With no calls at all nothing shows that a tool works again, so its incident stays open.
    for reading in _readings(settings, recent.slices):
        subject = reading.subject
        if subject not in recent.incidents:
            if reading.bad and reading.count >= settings.min_calls:
                recent.incidents[subject] = None
                _announce(workspace, commit, reading)
        elif reading.bad:
            recent.incidents[subject] = None
        elif (well_since := recent.incidents[subject]) is None:
            recent.incidents[subject] = now
        elif now - well_since >= settings.window / SLICES:
            del recent.incidents[subject]
            _announce(workspace, commit, reading)


def _readings(settings: Alerts, slices: Sequence[Bucket]) -> Iterator[Measurement]:
    if (longest := settings.reply_time) and (turns := sum(each.turns for each in slices)):
        mean = sum(each.reply_seconds for each in slices) / turns
        yield Measurement(
            _REPLY_TIME, turns, mean > longest, f"{mean:.3g}" if mean < 100 else f"{mean:.0f}", f"{longest:g}"
        )
    if least := settings.tool_success:
        for tool in sorted({tool for each in slices for tool in each.tools}):
            calls, failures = map(sum, zip(*(each.tools.get(tool, (0, 0)) for each in slices), strict=True))
            good = calls - failures
            yield Measurement(tool, calls, good / calls < least, f"{100 * good // calls}%", f"{100 * least:g}%")


def _announce(workspace: Workspace, commit: Commit, reading: Measurement) -> None:
    what, news = "tool" if reading.subject else "reply_time", "alert" if reading.bad else "recovered"
    phrase, post = f"alerts.{what}_{news}", Notifier(workspace, commit, new_trace_id())
    values = {
        "tenant": workspace.name,
        "tool": reading.subject,
        "count": reading.count,
        "value": reading.value,
        "limit": reading.limit,
    }
    request_log.log("WARNING" if reading.bad else "INFO", "{}", plain(phrase, "en", **values))
    detail = {"value": reading.value, "limit": reading.limit}
    entry = Entry(
        kind="event", status=news, trace_id=post.trace_id, tool=reading.subject or None, code=what, detail={**detail}
    )
    audit(commit, entry)
    for name in workspace.settings.alerts.notify or [admin.id for admin in workspace.directory.admins()]:
        person = workspace.directory.people.get(name)
        language = person.language if person else workspace.settings.language
        post.tell(name, language, Reply.of(say(phrase, language, **values)))
