"""The short form of benchmarks/faults, and proof that its verdict can fail."""

from dataclasses import replace

import pytest

from benchmarks.faults.plan import FULL, SCHEDULED, SHORT, Request, faults_of, requests_of
from benchmarks.faults.run import run
from benchmarks.faults.verdict import Evidence, GivenUp, Sighting, Write, judge


async def test_three_replicas_lose_and_repeat_nothing_under_faults(tmp_path):
    verdict = judge(await run(SHORT, tmp_path))
    assert verdict.broken == {}
    assert verdict.counted["writes witnessed"] >= SHORT.confirmations / 2
    assert verdict.counted["attempts at self-approval"] > 0


def test_the_seed_fixes_the_requests_and_the_faults():
    assert (requests_of(FULL), faults_of(FULL)) == (requests_of(FULL), faults_of(FULL))
    assert requests_of(SHORT) != requests_of(replace(SHORT, seed=2))


def seen(text, button=None, *, tenant="tenant00", reader="person0"):
    return Sighting(tenant, reader, text, button)


def write(reference, at=5, person="person0"):
    return Write(reference, "tenant00", person, at)


def faultless():
    def request(reference, kind, **times):
        return Request(reference, kind, "tenant00", "person0", repeated=False, acknowledged=True, **times)

    return Evidence(
        [
            request("PK-1", "track"),
            request("PK-2", "track"),
            request("PY-3", "pay", confirmed_at=1),
            request("RF-4", "refund", confirmed_at=1, approved_at=3),
        ],
        period=10,
        first_due={"tenant00": 0},
        sightings=[
            seen("PK-1, reading 1"),
            seen("PK-2, reading 2"),
            seen("PY-3?", "y:3"),
            seen("RF-4?", "y:4"),
            seen("Done: RF-4"),
            seen("Done: PY-3"),
        ],
        writes=[write("PY-3"), write("RF-4"), write(SCHEDULED, 1), write(SCHEDULED, 11)],
    )


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        ("requests never acknowledged", lambda e: setattr(e.requests[0], "acknowledged", False)),
        ("acknowledged requests without a reply", lambda e: e.sightings.pop(1)),
        ("writes run twice", lambda e: e.writes.append(write("PY-3"))),
        ("writes without their confirmation", lambda e: setattr(e.requests[2], "confirmed_at", None)),
        ("writes without their confirmation", lambda e: setattr(e.requests[2], "confirmed_at", 6)),
        ("writes without their confirmation", lambda e: e.writes.append(write("PY-9"))),
        ("writes without a second person's approval", lambda e: setattr(e.requests[3], "approved_at", 6)),
        ("scheduled runs too many", lambda e: e.writes.append(write(SCHEDULED, 12))),
        ("replies out of order", lambda e: e.sightings.insert(0, e.sightings.pop(1))),
        ("replies to the wrong tenant or person", lambda e: e.sightings.append(seen("PK-1", tenant="tenant01"))),
        ("replies to the wrong tenant or person", lambda e: e.sightings.append(seen("PK-1", reader="person1"))),
        ("replies to the wrong tenant or person", lambda e: e.sightings.append(seen("PK-1 of tenant01"))),
        ("permitted writes with no outcome told", lambda e: e.sightings.pop()),
        ("outcomes told wrongly", lambda e: e.writes.pop(0)),
        ("requests handled twice", lambda e: e.sightings.append(seen("PK-1, reading 3"))),
        ("requests handled twice", lambda e: e.sightings.append(seen("PY-3?", "y:5"))),
        ("replies shown more than twice", lambda e: e.sightings.extend(e.sightings[:1] * 2)),
    ],
)
def test_the_verdict_names_each_kind_of_fault(fault, spoil):
    evidence = faultless()
    assert judge(evidence).broken == {}
    spoil(evidence)
    assert list(judge(evidence).broken) == [fault]


def test_a_reply_that_the_admin_had_to_resend_is_counted_apart():
    evidence = faultless()
    evidence.sightings.append(evidence.sightings.pop(0))
    evidence.given_up["id"] = GivenUp("tenant00", "PK\\-1, reading 1", after=2)
    verdict = judge(evidence)
    assert (verdict.broken, verdict.counted["requests with no reply until then"]) == ({}, 1)
