"""The short form of benchmarks/faults, and proof that its verdict can fail."""

from dataclasses import replace

import pytest

from benchmarks.faults.evidence import Evidence, GivenUp, Sighting, Write
from benchmarks.faults.removals import REMOVALS
from benchmarks.faults.run import run
from benchmarks.faults.scenario import SCHEDULED, SHORT, Request, faults_of, full, requests_of
from benchmarks.faults.verdict import judge


@pytest.mark.slow
async def test_three_replicas_lose_and_repeat_nothing_under_faults(tmp_path):
    verdict = judge(await run(SHORT, tmp_path))
    assert verdict.broken == {}
    assert verdict.counted["writes witnessed"] >= SHORT.confirmations / 2
    for exercised in ("attempts at self-approval", "plans that ran after an approval", "undos witnessed", "partitions"):
        assert verdict.counted[exercised] > 0, exercised


def test_the_seed_fixes_the_requests_and_the_faults():
    assert (requests_of(SHORT), faults_of(full(40_000))) == (requests_of(SHORT), faults_of(full(40_000)))
    assert requests_of(SHORT) != requests_of(replace(SHORT, seed=2))


def seen(text, button=None, *, tenant="tenant00", reader="person0"):
    return Sighting(tenant, reader, text, button)


def write(reference, at=5, trace=""):
    return Write(reference, "tenant00", "person0", at, trace)


SUMMARY = "Task 2AAAAA has ended (Refund × 3). 2 done, 1 skipped.\n• RF-52: skipped. The task was stopped first."


def faultless():
    """The schedule's second due time was skipped."""

    def request(reference, kind, size=1, **more):
        items = tuple(reference[:-1] + str(place) for place in range(size))
        return Request(reference, kind, "tenant00", "person0", False, items=items, acknowledged=True, **more)

    return Evidence(
        [
            request("PK-10", "track"),
            request("PK-20", "track"),
            request("PY-30", "pay", confirmed_at=1),
            request("RF-40", "refund", confirmed_at=1, approved_at=3),
            request("RF-50", "refund", 3, code="2AAAAA", confirmed_at=1, approved_at=3),
            request("ST-50", "stop", 0, text="cancel task 2AAAAA"),
            request("UN-30", "undo", text="undo PY-30", confirmed_at=2),
        ],
        period=10,
        first_due={"tenant00": 0},
        due_times={"first": 0, "third": 20, "third again": 20, "fourth": 30},
        sightings=[
            seen("PK-10, reading 1"),
            seen("PK-20, reading 2"),
            seen("PY-30?", "y:3"),
            seen("RF-40?", "y:4"),
            seen("RF-50, RF-51, RF-52?", "y:2AAAAA"),
            seen("Stopping task 2AAAAA."),
            seen("UN-30?", "y:6"),
            seen("Done: RF-40"),
            seen("Done: PY-30"),
            seen("Done: UN-30"),
            seen(SUMMARY),
        ],
        writes=[
            *map(write, ["RF-40", "PY-30", "RF-50", "RF-51"]),
            write("UN-30", 8),
            write(SCHEDULED, 1, "first"),
            write(SCHEDULED, 21, "third"),
        ],
    )


def change(reference, **fields):
    return lambda e: vars(next(each for each in e.requests if each.reference == reference)).update(fields)


def ran(*arguments):
    return lambda e: e.writes.append(write(*arguments))


def never_ran(reference):
    return lambda e: e.writes.remove(next(each for each in e.writes if each.reference == reference))


def shown(*arguments, **where):
    return lambda e: e.sightings.append(seen(*arguments, **where))


def hidden(text):
    return lambda e: e.sightings.remove(seen(text))


SPOILERS = {
    "requests never acknowledged": [[change("PK-10", acknowledged=False)]],
    "acknowledged requests without a reply": [[hidden("PK-20, reading 2")], [hidden("Stopping task 2AAAAA.")]],
    "writes run twice": [[ran("PY-30")], [ran("RF-51")], [ran("UN-30", 9)]],
    "writes without their confirmation": [
        [change("PY-30", confirmed_at=None)],
        [change("PY-30", confirmed_at=6)],
        [change("RF-50", confirmed_at=6)],
        [change("UN-30", confirmed_at=None)],
        [ran("PY-90")],
        [ran("RF-53")],
    ],
    "writes without a second person's approval": [[change("RF-40", approved_at=6)], [change("RF-50", approved_at=6)]],
    "undos of what had not run": [[never_ran("UN-30"), ran("UN-30", 4)]],
    "plans without exactly one summary": [[hidden(SUMMARY)], [shown(SUMMARY + " Again.")]],
    "confirmed items neither run nor named in their summary": [[never_ran("RF-51")]],
    "scheduled runs doubled or early": [
        [ran(SCHEDULED, 22, "third")],
        [ran(SCHEDULED, 22, "third again")],
        [ran(SCHEDULED, 31, "third again")],
        [ran(SCHEDULED, 25, "fourth")],
        [ran(SCHEDULED, 31, "for no due time")],
    ],
    "replies out of order": [[lambda e: e.sightings.insert(0, e.sightings.pop(1))]],
    "replies to the wrong tenant or person": [
        [shown("PK-10", tenant="tenant01")],
        [shown("PK-10", reader="person1")],
        [shown("PK-10 of tenant01")],
        [shown(SUMMARY, reader="person9")],
    ],
    "permitted writes with no outcome told": [[hidden("Done: PY-30")], [hidden("Done: UN-30")]],
    "outcomes told wrongly": [
        [never_ran("RF-40")],
        [ran("RF-52")],
        [hidden(SUMMARY), shown(SUMMARY.replace("2 done", "3 done"))],
    ],
    "requests handled twice": [[shown("PK-10, reading 3")], [shown("PY-30?", "y:5")]],
    "replies shown more than twice": [[shown("PK-10, reading 1")] * 2, [shown(SUMMARY)] * 2],
}


@pytest.mark.parametrize("check", judge(faultless()).required)
def test_each_check_fails_on_its_own_kind_of_fault(check):
    assert judge(faultless()).broken == {}
    for steps in SPOILERS[check]:
        evidence = faultless()
        for step in steps:
            step(evidence)
        assert list(judge(evidence).broken) == [check]


@pytest.mark.parametrize("name", REMOVALS)
def test_each_removal_still_finds_what_it_patches_out(name):
    assert REMOVALS[name].check in SPOILERS
    for patch in REMOVALS[name].patches():
        with patch:
            pass


def test_a_reply_that_the_admin_had_to_resend_is_counted_apart():
    evidence = faultless()
    evidence.sightings.append(evidence.sightings.pop(0))
    evidence.given_up["id"] = GivenUp("tenant00", "PK\\-10, reading 1", after=2)
    verdict = judge(evidence)
    assert (verdict.broken, verdict.counted["requests with no reply until then"]) == ({}, 1)
