"""Seeded random queries under random row rules, against the same worked out by hand.

python -m benchmarks.data.random_queries [how many] [database ...]
"""

import math
import sys
from datetime import date, datetime, timedelta
from random import Random
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from benchmarks.data import shop
from benchmarks.data.asking import DATABASES, Asker, empty_database
from benchmarks.data.by_hand import LINKS, MEASURES, RATIO, TIMES, TOWARD, ByHand, paths, root
from reachbot import RowRule

_ZONES = ["UTC", "Asia/Shanghai", "America/New_York", "Asia/Kolkata"]
_TEXTS = {
    "customers.country": shop.COUNTRIES,
    "orders.status": shop.STATUSES,
    "payments.method": ["card", "cash"],
    "customers.rep.team": ["a", "b"],
    "orders.taker.team": ["a", "b"],
    "products.category.name": ["Category 1", "Category 2"],
    "orders.customer.country": shop.COUNTRIES,
}
_NUMBERS = {"orders.freight": 100, "products.price": 40, "lines.quantity": 9, "customers.credit": 900, "stock.held": 50}
_FLAGS = ["orders.rush", "orders.heavy"]
_ENTITIES = ["customers", "products", "orders.taker", "customers.rep", "products.category"]
_RULES = {
    "customers.rep": [1, 2, 3, 4],
    "customers.country": shop.COUNTRIES,
    "orders.status": shop.STATUSES,
    "orders.taker": [1, 2, 3],
    "reps.team": ["a", "b"],
    "products.category": [1, 2, 3],
    "orders.customer.country": shop.COUNTRIES,
    "payments.method": ["card", "cash"],
}
_TOTALS = {name for name, measure in MEASURES.items() if measure([]) == 0}


def _some(random, things, most, least=0):
    return random.sample(sorted(things), min(len(things), random.randint(least, most)))


def _rules(random):
    rules = []
    for _ in range(random.choice([0, 1, 1, 1, 2])):
        keys = _some(random, _RULES, random.choice([1, 1, 2]), 1)
        allowed = {key: _some(random, _RULES[key], 4, 2 if len(_RULES[key]) > 2 else 1) for key in keys}
        rules.append((allowed, _some(random, [e for e in LINKS if not any(paths(e, root(k)) for k in keys)], 4)))
    return rules


def _period(random):
    first = date(2023, 1, 1) + timedelta(random.randrange(400))
    first = first.replace(day=1) if random.random() < 0.5 else first
    return f"{first}..{first + timedelta(random.randrange(30, 400))}"


def _filters(random, entities, most=2):
    def fits(name):
        return all(paths(each, root(name)) or root(name) in TOWARD.get(each, ()) for each in entities)

    filters = []
    for name in _some(random, [*filter(fits, [*_TEXTS, *_NUMBERS, *_FLAGS, "orders.placed", "customers"])], most):
        if name in _TEXTS:
            op = random.choice(["=", "!=", "in", "not_in", "contains", "empty", "not_empty"])
            value = _some(random, _TEXTS[name], 3, 1) if op.endswith("in") else random.choice(_TEXTS[name])
            value = value[-2:].upper() if op == "contains" else value
        elif name in _NUMBERS:
            op, value = random.choice([">", ">=", "<", "<=", "!="]), random.randrange(_NUMBERS[name])
        elif name in _FLAGS:
            op, value = random.choice(["=", "!="]), random.random() < 0.5
        elif name == "customers":
            op, value = random.choice(["=", "!="]), random.randint(1, 16)
        else:
            op, value = random.choice([">", ">=", "<", "<="]), _period(random)[:10]
        filters.append({"field": name, "op": op, "value": value})
    return filters


def _without(random, entities):
    children = [each for each in ("orders", "lines", "payments") if all(each in TOWARD.get(e, ()) for e in entities)]
    children = [each for each in children if all(paths(each, entity) for entity in entities)]
    if not children or random.random() < 0.7:
        return {}
    child = random.choice(children)
    where = [each for each in _filters(random, [child]) if paths(child, root(each["field"]))]
    return {
        "without": {"entity": child, "where": where, **({"period": _period(random)} if random.random() < 0.5 else {})}
    }


def _aggregate(random):
    measures = _some(random, {*MEASURES, RATIO} - {"reps.count", "categories.count"}, random.choice([1, 2, 3]), 1)
    entities = {root(name) for name in measures} | ({"orders"} if RATIO in measures else set())
    counts_only = all(name.endswith(("count", "buyers")) for name in measures) and entities <= {"customers", "orders"}
    groups = [*_TEXTS, *_FLAGS, *_ENTITIES]
    groups = [
        g for g in groups if all(paths(e, root(g)) for e in entities) or (counts_only and paths("lines", root(g)))
    ]
    query = {"measures": measures, "by": _some(random, groups, 2), "where": _filters(random, entities)}
    if all(paths(entity, root(group)) for entity in entities for group in query["by"]):
        query |= _without(random, entities)
    if entities <= TIMES.keys():
        query |= {"grain": random.choice(["day", "week", "month", "quarter", "year"])} if random.random() < 0.4 else {}
        if random.random() < 0.2:
            query |= {
                "period": f"2024-0{random.randint(1, 4)}-0{random.randint(1, 9)}..2024-06-20",
                "compare": "last_year",
            }
        elif random.random() < 0.5:
            query["period"] = _period(random)
    if query["by"] or "grain" in query:
        query["share"] = set(measures) <= _TOTALS and random.random() < 0.4
        if measures[0] != RATIO and random.random() < 0.2:
            query["where"].append(
                {"field": measures[0], "op": random.choice([">", "<="]), "value": random.choice([2, 60])}
            )
    return query


def _listing(random):
    entity = random.choice(sorted(LINKS))
    shown = [name for name in (*_TEXTS, *_NUMBERS, *_FLAGS, "orders.placed") if paths(entity, root(name))]
    own = "lines.quantity" if entity == "lines" else entity
    query = {"entity": entity, "fields": [*dict.fromkeys([own, *_some(random, shown, 3)])]}
    query |= {"where": _filters(random, [entity]), **_without(random, [entity])}
    query |= {"period": _period(random)} if entity in TIMES and random.random() < 0.4 else {}
    below = [name for name in MEASURES if root(name) in TOWARD.get(entity, ()) and paths(root(name), entity)]
    below = [n for n in below if all(paths(root(n), root(each["field"])) for each in query["where"])]
    for name in _some(random, below, 2):
        query["fields"].append(name)
        query["where"] += (
            [{"field": name, "op": ">=", "value": random.choice([1, 40])}] if random.random() < 0.3 else []
        )
    return query


def _same(found, expected):
    def key(row):
        return [f"{cell:.3f}" if isinstance(cell, int | float) else str(cell) for cell in row]

    def close(one, other):
        numbers = isinstance(one, int | float) and isinstance(other, int | float)
        return math.isclose(one, other, abs_tol=1e-5) if numbers else one == other

    left = sorted(expected, key=key)
    for row in sorted(found, key=key):
        match = next((each for each in left if len(each) == len(row) and all(map(close, row, each))), None)
        if match is None:
            return False
        left.remove(match)
    return not left


def disagreements(url, count, seed=0):
    """Loads the shop into an empty database. Returns the queries that differ, and how many had rows."""
    tables = shop.invent(seed)
    shop.load(url, tables)
    wrong, filled = [], 0
    with Asker(url, shop.MODEL) as asker:
        for number in range(count):
            random = Random(f"{seed}/{number}")
            rules, zone = _rules(random), ZoneInfo(random.choice(_ZONES))
            query = _listing(random) if random.random() < 0.3 else _aggregate(random)
            asker.ctx.now = datetime(2024, 7, 1, tzinfo=zone)
            asker.ctx.row_rules = [RowRule(allowed=allowed, open=frozenset(opened)) for allowed, opened in rules]
            by_hand = ByHand(tables, rules, zone)
            expected = by_hand.listing(query) if "entity" in query else by_hand.aggregate(query)
            found = asker.run(query).rows
            agrees = _same(found, expected)
            if agrees and "measures" in query and len(expected) > 3:
                column = len(query["by"]) + ("grain" in query)
                first = asker.run(query | {"sort": f"-{query['measures'][0]}", "limit": 3})
                largest = sorted(([row[column]] for row in expected), key=lambda row: (row[0] is None, -(row[0] or 0)))
                agrees = all(_same([[row[column]]], [top]) for row, top in zip(first.rows, largest[:3], strict=True))
            filled += any(cell for row in expected for cell in row)
            wrong += [] if agrees else [(number, query, rules, zone.key)]
    return wrong, filled


def main(count="5000", *databases):
    failed = False
    for kind in databases or DATABASES:
        with TemporaryDirectory() as folder, empty_database(kind, folder) as url:
            wrong, filled = disagreements(url, int(count))
        print(f"{kind}: {int(count) - len(wrong)} of {count} agree; {filled} have an answer that is not empty or 0")
        print(*wrong[:5], sep="\n", end="\n" * bool(wrong))
        failed |= bool(wrong)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
