"""Checking the log against its seals. It only reads, and may run beside a server that seals and trims."""

from dataclasses import dataclass, field, replace
from typing import Literal

from reachbot._audit.archive.store import damaged_segments, skipping_damage
from reachbot._audit.chain import BATCH, SEALS_LOG, Floor, Head, Seal, floor_of, hashed, head_of, walk
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.keys import Keys
from reachbot._store.protocol import TenantStore

Fault = Literal["changed", "removed", "gap", "cut", "resealed", "wrong_key", "checkpoint"]

_MOST_FINDINGS = 1000
_TRIES = 3
_CHECKPOINT_LENGTH = 24
_MEANINGS: dict[Fault, str] = {
    "changed": "edited or reordered",
    "removed": "removed",
    "gap": "under no genuine seal; removed before retention allowed, or the seal was removed or edited",
    "cut": "the chain breaks off here; its end was removed or replaced",
    "resealed": "sealed a second time; the chain's head was removed or put back",
    "wrong_key": "not checked; sealed with another key than this config's",
    "checkpoint": "the checkpoint is not in this chain; the store was put back, or sealed anew",
}


@dataclass(frozen=True, slots=True)
class Finding:
    fault: Fault
    first: int
    last: int

    def __str__(self) -> str:
        entries = f"Entry {self.first}" if self.first == self.last else f"Entries {self.first} to {self.last}"
        return f"{entries}: {_MEANINGS[self.fault]}."


@dataclass(slots=True)
class VerificationReport:
    findings: list[Finding] = field(default_factory=list)
    """The first 1,000. Neighbours with the same fault are one."""
    damaged_blobs: list[str] = field(default_factory=list)
    """The keys of the segments that are missing or altered."""
    intact: int = 0
    unsealed: int = 0
    expired: int = 0
    """How many retention has removed."""
    longest_wait: float = 0.0
    """The most seconds that an entry lay unsealed. Until it was sealed, it could be changed unseen."""
    checkpoint: str | None = None
    """Names the last seal. Kept elsewhere, it shows later that the store was not put back to before now."""

    @property
    def ok(self) -> bool:
        return not (self.findings or self.damaged_blobs)


async def verify(store: TenantStore, keys: Keys, *, checkpoint: str | None = None) -> VerificationReport:
    report = await _Verification(skipping_damage(store), keys, checkpoint).run()
    report.damaged_blobs = [segment.blob for segment in await damaged_segments(store)]
    return report


class _Verification:
    def __init__(self, store: TenantStore, keys: Keys, checkpoint: str | None) -> None:
        self._store = store
        self._keys = keys
        self._unseen_checkpoint = checkpoint
        self._report = VerificationReport()
        self._start = self._through = 0
        self._link: str | None = None
        """Of the seal before, if that one could be checked."""

    async def run(self) -> VerificationReport:
        await self._check_start()
        await self._check_chain()
        await self._check_rest()
        await self._allow_for_retention()
        return self._report

    async def _check_start(self) -> None:
        floor = await floor_of(self._store)
        if floor and floor.key_id not in self._keys:
            self._found("wrong_key", 1, floor.through)
            self._start = floor.through
        else:
            self._start = self._trusted(floor)
        self._through = self._start

    async def _check_chain(self) -> None:
        """The head must be one of the seals'. If not it is read again, as sealing and trimming may have gone on."""
        head, position = await head_of(self._store), 0
        for _ in range(_TRIES):
            head_seen = self._ends_at(head, self._through)
            async for stored in walk(self._store, SEALS_LOG, after=position, page_size=100):
                position = stored.seq
                if seal := Seal.parse(stored.body):
                    await self._check(seal, position)
                    head_seen |= self._ends_at(head, seal.last)
            if head_seen or (head == Head() and not self._through):
                return
            head = await head_of(self._store)
        self._found("cut", self._through + 1, max(head.through, self._through + 1))
        self._through = max(head.through, self._through)

    async def _check(self, seal: Seal, position: int) -> None:
        key = self._keys.get(seal.key_id)
        if key and not seal.is_genuine(self._keys):
            return
        if seal.first > self._through + 1:
            self._found("gap", self._through + 1, seal.first - 1)
        elif position > 1 and seal.previous == hashed(Head().link):
            self._found("resealed", seal.first, seal.last)
        elif self._link and seal.first <= self._through > self._start:
            self._found("resealed", seal.first, min(seal.last, self._through))
        elif self._link and seal.previous != hashed(self._link):
            self._found("cut", seal.first, seal.first)
        first = max(seal.first, self._start + 1)
        self._through, self._link = max(seal.last, self._start), seal.link(key) if key else None
        if key is None:
            self._found("wrong_key", first, seal.last)
            return
        self._report.longest_wait = max(self._report.longest_wait, seal.at - seal.oldest)
        self._report.checkpoint = f"{seal.last}:{seal.signature[:_CHECKPOINT_LENGTH]}"
        if self._report.checkpoint == self._unseen_checkpoint:
            self._unseen_checkpoint = None
        stored = await self._store.read(AUDIT_LOG, after=first - 1, before=seal.last + 1, limit=BATCH)
        entries = {entry.seq: entry for entry in stored}
        for seq in range(first, seal.last + 1):
            if seq in entries and seal.matches(entries[seq], key):
                self._report.intact += 1
            else:
                self._found("changed" if seq in entries else "removed", seq, seq)

    def _ends_at(self, head: Head, last: int) -> bool:
        unreadable = self._link is None and any(each.fault == "wrong_key" for each in self._report.findings)
        return head.through == last and (unreadable or head.link == self._link)

    async def _check_rest(self) -> None:
        async for entry in walk(self._store, AUDIT_LOG, after=self._through):
            self._found("removed", self._through + 1, entry.seq - 1)
            self._through = entry.seq
            self._report.unsealed += 1

    async def _allow_for_retention(self) -> None:
        """It may have gone on meanwhile."""
        report = self._report
        floor = report.expired = self._trusted(await floor_of(self._store))
        if self._unseen_checkpoint:
            seq = int(self._unseen_checkpoint.partition(":")[0])
            self._found("checkpoint", seq, seq)
        report.findings = [
            replace(each, first=max(each.first, floor + 1)) for each in report.findings if each.last > floor
        ]

    def _trusted(self, floor: Floor | None) -> int:
        return floor.through if floor and floor.is_genuine(self._keys) else 0

    def _found(self, fault: Fault, first: int, last: int) -> None:
        findings = self._report.findings
        if first > last:
            return
        if findings and (findings[-1].fault, findings[-1].last + 1) == (fault, first):
            findings[-1] = replace(findings[-1], last=last)
        elif len(findings) < _MOST_FINDINGS:
            findings.append(Finding(fault, first, last))
