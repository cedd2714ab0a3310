"""Who can decide a request, as the organisation stands now.

A rule gives a *vote* to each of some people, never to the requester. A person casts one vote for a rule: their own, or
that of someone whose deputy they are. Each vote is cast once.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from reachbot._calls.requests.approval_state import ApprovalRequirement
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._types.origin import TERMINAL
from reachbot._types.people import Person

_MOST_ASKED = 50
"""For one rule. Other holders of the role get no card."""


def requester_ids(workspace: Workspace, call: StoredCall) -> set[str]:
    """The account that asked may have been linked to someone since."""
    return {call.requester, workspace.directory.identify(call.request.origin).id}


class Deciders:
    """For one request and one of its rules."""

    def __init__(self, workspace: Workspace, call: StoredCall, need: ApprovalRequirement) -> None:
        self._workspace, self._directory, self._now = workspace, workspace.directory, workspace.clock()
        self._call, self._need = call, need
        self._requester = requester_ids(workspace, call)
        self._roles = need.roles
        levels = 0 if not need.manager else 1 if need.roles else need.count
        self._managers = self._line(levels)
        if need.escalate and (self._has_waited(need.escalate.after) or not self.can_be_met()):
            self._roles += need.escalate.roles
            self._managers = self._line(levels if need.escalate.roles else levels + 1)

    def may_decide(self, person: Person) -> bool:
        return bool(self._votes(person))

    def stands_in_for(self, person: Person) -> list[str]:
        return [key for key in self._votes(person) if key != person.id]

    def is_met(self) -> bool:
        return self._count(()) >= self._need.count

    def can_be_met(self) -> bool:
        return self._count(self.to_ask()) >= self._need.count

    def to_ask(self) -> list[Person]:
        """Those who can be reached and have not approved. Whoever has a card already keeps their place."""
        carded = {copy.approver for copy in self._call.copies}
        holders = sorted(self._directory.holders(self._roles), key=lambda each: each.id not in carded)
        voters = (each for each in chain(self._managers.values(), holders) if self._is_eligible(each))
        teams = filter(None, (self._reachable_for(each, manager=each.id in self._managers) for each in voters))
        found = {each.id: each for team in islice(teams, max(self._need.count, _MOST_ASKED)) for each in team}
        return [each for each in found.values() if each.id not in self._call.approved_by]

    def _has_waited(self, seconds: float) -> bool:
        asked_at = self._call.approval.asked_at
        return asked_at is not None and self._now >= asked_at + seconds

    def _line(self, levels: int) -> dict[str, Person]:
        """The nearest managers who have answered, or still can."""
        answered = {*self._call.approved_by, *chain(*self._call.approval.stood_in_for.values())}
        able = (
            each
            for each in self._directory.managers_above(self._call.requester)
            if self._is_eligible(each) and (each.id in answered or self._reachable_for(each, manager=True))
        )
        return {each.id: each for each in islice(able, levels)}

    def _is_eligible(self, person: Person) -> bool:
        """Only a listed person, since an unlisted account could be the requester's second one."""
        return bool(person.roles) and person.id in self._directory.people and person.id not in self._requester

    def _has_vote(self, person: Person) -> bool:
        return self._is_eligible(person) and (person.id in self._managers or not person.roles.isdisjoint(self._roles))

    def _may_stand_in(self, deputy: Person, *, manager: bool) -> bool:
        trusted = manager or not deputy.roles.isdisjoint((*self._roles, *self._need.deputy_roles))
        return trusted and self._is_eligible(deputy)

    def _votes(self, person: Person) -> list[str]:
        """Whose votes they can cast. An approval stands after the time for which its giver was a deputy."""
        earlier = (self._directory.people.get(key) for key in self._call.approval.stood_in_for.get(person.id, ()))
        principals = [*self._directory.principals_of(person, self._now), *filter(None, earlier)]
        lent = (
            each.id
            for each in principals
            if self._has_vote(each) and self._may_stand_in(person, manager=each.id in self._managers)
        )
        return list(dict.fromkeys([*([person.id] if self._has_vote(person) else []), *lent]))

    def _count(self, others: Iterable[Person]) -> int:
        """How many votes are cast by those who have approved and `others`."""
        givers = filter(None, map(self._directory.people.get, self._call.approved_by))
        return _most_matched({each.id: self._votes(each) for each in chain(givers, others)})

    def _reachable_for(self, voter: Person, *, manager: bool) -> list[Person]:
        deputy = self._directory.deputy_of(voter, self._now)
        team = [voter, deputy] if deputy and self._may_stand_in(deputy, manager=manager) else [voter]
        return [each for each in team if self._can_answer(each)]

    def _can_answer(self, person: Person) -> bool:
        """Nobody watches the terminal's inbox, unless the request came from a terminal too."""
        from_terminal, links = self._call.request.origin.channel == TERMINAL, self._workspace.links
        channels = (address.channel for address in self._workspace.addresses(person))
        return any(links[name].approves and (name != TERMINAL or from_terminal) for name in channels)


def _most_matched(votes: Mapping[str, Sequence[str]]) -> int:
    """The most people who can each be given a vote of their own: a maximum bipartite matching."""
    cast_by: dict[str, str] = {}

    def place(person: str, tried: set[str]) -> bool:
        for vote in _untried(votes[person], tried):
            if vote not in cast_by or place(cast_by[vote], tried):
                cast_by[vote] = person
                return True
        return False

    return sum(place(person, set()) for person in votes)


def _untried(votes: Collection[str], tried: set[str]) -> Iterator[str]:
    for vote in votes:
        if vote not in tried:
            tried.add(vote)
            yield vote
