"""Random sequences of calls give the same answers as a few dictionaries do."""

import asyncio
import itertools
from contextlib import nullcontext
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from reachbot._store import open_store
from reachbot._store.protocol import (
    ABSENT,
    Append,
    Commit,
    ConflictError,
    Enqueue,
    Finish,
    LeaseLostError,
    Postpone,
    Put,
)
from tests.store.helpers import claim

FAR = 4e9
names = st.sampled_from(["a", "a\0", "a:b", "订"])
texts = st.text(max_size=3)
dues = st.sampled_from([0, 0, 0, FAR])
tag_lists = st.lists(names, max_size=3).map(tuple)
items = st.builds(Enqueue, st.just("q"), names, texts, dues, st.none() | names)
outcomes = st.none() | st.just(Finish()) | st.builds(Postpone, texts, dues)


@dataclass
class Model:
    mailboxes: dict = field(default_factory=dict)
    held: dict = field(default_factory=dict)
    seen: set = field(default_factory=set)
    records: dict = field(default_factory=dict)
    log: list = field(default_factory=list)
    trimmed: int = 0

    def ready(self):
        return {key: box[0][0] for key, box in self.mailboxes.items() if box and not box[0][1] and key not in self.held}

    def apply(self, commit):
        if commit.outcome:
            box = self.mailboxes[self.held.pop(commit.fence.key).key]
            box[:1] = [] if commit.outcome == Finish() else [(commit.outcome.payload, commit.outcome.due)]
        for item in commit.enqueues:
            if item.dedupe is None or item.dedupe not in self.seen:
                self.seen.add(item.dedupe)
                self.mailboxes.setdefault(item.key, []).append((item.payload, item.due))
        self.records |= {put.key: put.value for put in commit.puts}
        self.log += commit.appends


class Machine(RuleBasedStateMachine):
    def __init__(self, run, tenant):
        super().__init__()
        self.run, self.tenant, self.model = run, tenant, Model()
        self.claims, self.commits, self.versions = [], [], {}

    def history(self, key):
        return self.versions.setdefault(key, [ABSENT])

    def send(self, commit, error=None):
        with pytest.raises(error) if error else nullcontext():
            self.run(self.tenant.commit(commit))
        if not error:
            self.model.apply(commit)
            self.commits.append(commit)
            for put in commit.puts:
                record = self.run(self.tenant.get(put.key))
                assert record is None or record.version not in self.history(put.key)
                self.history(put.key).append(record.version if record else ABSENT)

    @rule(enqueues=st.lists(items, min_size=1, max_size=3))
    def enqueue(self, enqueues):
        self.send(Commit(enqueues=enqueues))

    @rule(data=st.data(), key=names, value=st.none() | texts, tags=tag_lists, enqueues=st.lists(items, max_size=2))
    def commit(self, data, key, value, tags, enqueues):
        fence = data.draw(st.sampled_from([*self.model.held.values(), *self.claims[-2:], None]))
        version = data.draw(st.sampled_from([None, *self.history(key)[-3:]]))
        puts, appends = [Put(key, value, None, version)], [Append("log", key, tags)]
        commit = Commit(fence, data.draw(outcomes) if fence else None, puts, appends, enqueues)
        if fence and fence not in self.model.held.values():
            self.send(commit, LeaseLostError)
        else:
            self.send(commit, None if version in (None, self.history(key)[-1]) else ConflictError)

    @precondition(lambda self: self.commits)
    @rule(data=st.data())
    def repeat(self, data):
        self.run(self.tenant.commit(self.commits[data.draw(st.integers(0, len(self.commits) - 1))]))

    @precondition(lambda self: self.model.ready())
    @rule(limit=st.integers(1, 3))
    def claim(self, limit):
        ready, claims = self.model.ready(), self.run(claim(self.tenant, limit=limit))
        assert len({one.key for one in claims}) == len(claims) == min(limit, len(ready))
        assert all((one.payload, one.attempt) == (ready[one.key], 1) for one in claims)
        self.model.held |= {one.key: one for one in claims}
        self.claims += claims

    @precondition(lambda self: self.claims)
    @rule(data=st.data())
    def release_and_renew(self, data):
        one = data.draw(st.sampled_from(self.claims))
        self.run(self.tenant.release(one))
        self.model.held = {key: held for key, held in self.model.held.items() if held != one}
        assert self.run(self.tenant.renew(self.claims, lease=600)) == [
            c in self.model.held.values() for c in self.claims
        ]

    @rule(through=st.integers(0, 6))
    def trim(self, through):
        self.run(self.tenant.trim("log", through=through))
        self.model.trimmed = max(self.model.trimmed, min(through, len(self.model.log)))

    @rule(
        tags=tag_lists,
        after=st.integers(0, 4),
        before=st.none() | st.integers(0, 9),
        limit=st.integers(0, 5),
        back=st.booleans(),
    )
    def read(self, tags, after, before, limit, back):
        expected = [
            (seq, one.body, one.tags)
            for seq, one in enumerate(self.model.log, 1)
            if seq > max(after, self.model.trimmed) and (before is None or seq < before) and set(tags) <= set(one.tags)
        ]
        found = self.run(self.tenant.read("log", tags=tags, after=after, before=before, limit=limit, newest_first=back))
        assert [(one.seq, one.body, one.tags) for one in found] == sorted(expected, reverse=back)[:limit]

    @rule(prefix=st.just("") | names, after=st.just("") | names, limit=st.integers(0, 4))
    def list(self, prefix, after, limit):
        live = [(key, value) for key, value in sorted(self.model.records.items()) if value is not None]
        found = self.run(self.tenant.list(prefix, after=after, limit=limit))
        assert [(one.key, one.value) for one in found] == [r for r in live if r[0].startswith(prefix) and r[0] > after][
            :limit
        ]

    @invariant()
    def backlog_agrees(self):
        assert self.run(self.tenant.backlog("q")) == sum(map(len, self.model.mailboxes.values()))


def test_the_store_agrees_with_a_simple_model(url, tmp_path):
    tenants = map(str, itertools.count())
    with asyncio.Runner() as runner:
        store = runner.run(open_store(url, folder=tmp_path))
        try:
            run_state_machine_as_test(
                lambda: Machine(runner.run, store.tenant(next(tenants))),
                settings=settings(max_examples=30, stateful_step_count=40),
            )
        finally:
            runner.run(store.close())
