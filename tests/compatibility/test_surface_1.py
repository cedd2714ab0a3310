"""A program written against a release keeps working. Mend the code, never the recorded surface."""

from pathlib import Path

import pytest

from tests.compatibility.surface import surface

RELEASED = set((Path(__file__).parent / "surface-1.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def present():
    # The facts of all channels share one path, and what a later type requires is no demand on an earlier one.
    return set(surface(without_channels=("teams", "mcp")))


def test_nothing_that_was_released_is_gone_or_changed(present):
    assert {fact for fact in RELEASED - present if not fact.endswith(" required")} == set()


def test_nothing_that_was_released_asks_for_more_than_it_did(present):
    demands = {fact for fact in present - RELEASED if fact.endswith(" required")}
    assert {fact for fact in demands if fact.partition(" / ")[0].removesuffix(".*") in RELEASED} == set()
