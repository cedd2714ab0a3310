"""What models may cost: for a turn, and for a person and a tenant in a day, across replicas."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import TypeAlias
from zoneinfo import ZoneInfo

from reachbot._config.models import Budget
from reachbot._turn.assistant import Assistant, Model

Amounts: TypeAlias = dict[str, int]

_UNITS = {"steps": 1, "time": 1000, "tokens": 1, "money": 1_000_000}
"""Counters hold whole numbers: milliseconds, and millionths of the currency."""
_COUNTER_LIFE = 26 * 3600


def amounts(*, steps: int = 0, seconds: float = 0.0, tokens: int = 0, money: float = 0.0) -> Amounts:
    return {"steps": steps, "time": round(seconds * 1000), "tokens": tokens, "money": round(money * 1_000_000)}


def expected(model: Model, prompt_tokens: int) -> Amounts:
    price = model.client.settings.price
    return amounts(steps=1, tokens=prompt_tokens, money=prompt_tokens * price.input / 1e6 if price else 0.0)


class Meter:
    """A call is reserved before it is made, so that many at once cannot all slip under a limit."""

    def __init__(self, assistant: Assistant, person_id: str) -> None:
        self._store = assistant.store
        self._started = time.monotonic()
        self._budgets = budgets = assistant.settings.budgets
        self.spent = amounts()
        day = datetime.fromtimestamp(assistant.clock(), ZoneInfo(assistant.settings.timezone)).date()
        self._daily = [
            (f"budget/{day}/{unit}/{who}", unit, limit)
            for who, budget in ((f"person/{person_id}", budgets.person), ("tenant", budgets.tenant))
            for unit, limit in _limits(budget)
        ]

    @property
    def seconds_left(self) -> float | None:
        limit = self._budgets.turn.time
        return None if limit is None else limit - (time.monotonic() - self._started)

    async def share_used(self) -> float:
        """Of whichever limit is nearest."""
        daily = [await self._store.count(key, 0, window=_COUNTER_LIFE) / limit for key, _, limit in self._daily]
        return max([0.0, *daily, *(self._of_turn()[unit] / limit for unit, limit in _limits(self._budgets.turn))])

    async def reserve(self, cost: Amounts) -> bool:
        used = self._of_turn()
        if any(_exceeds(used[unit], cost[unit], limit) for unit, limit in _limits(self._budgets.turn)):
            return False
        totals = await self._add(cost)
        if any(_exceeds(total - cost[unit], cost[unit], limit) for total, unit, limit in totals):
            await self._add({unit: -amount for unit, amount in cost.items()})
            return False
        return True

    async def settle(self, reserved: Amounts, actual: Amounts) -> None:
        self.spent = {unit: self.spent[unit] + actual[unit] for unit in _UNITS}
        await self._add({unit: actual[unit] - reserved[unit] for unit in _UNITS})

    def _of_turn(self) -> Amounts:
        return {**self.spent, "time": round((time.monotonic() - self._started) * 1000)}

    async def _add(self, cost: Amounts) -> list[tuple[int, str, int]]:
        return [
            (await self._store.count(key, cost[unit], window=_COUNTER_LIFE), unit, limit)
            for key, unit, limit in self._daily
        ]


def _exceeds(used: int, cost: int, limit: int) -> bool:
    return used >= limit or used + cost > limit


def _limits(budget: Budget) -> Iterator[tuple[str, int]]:
    for unit, scale in _UNITS.items():
        if (limit := getattr(budget, unit)) is not None:
            yield unit, max(1, round(limit * scale))
