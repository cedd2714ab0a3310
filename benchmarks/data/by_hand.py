"""The shop's queries worked out with loops over lists. It shares no code with the domain."""

import operator
from datetime import UTC, date, datetime, timedelta
from functools import cache

LINKS = {
    "reps": {"manager": "reps"},
    "customers": {"rep": "reps"},
    "categories": {},
    "products": {"category": "categories"},
    "stock": {"product": "products"},
    "orders": {"customer": "customers", "taker": "reps"},
    "lines": {"order": "orders", "product": "products"},
    "payments": {"order": "orders"},
}
TIMES = {"orders": "orders.placed", "lines": "orders.placed", "payments": "payments.paid"}
# From an entity, the next one on the way to something that is no parent of it.
TOWARD = {
    "customers": dict.fromkeys(["orders", "lines", "payments", "products"], "orders"),
    "orders": {"lines": "lines", "products": "lines", "payments": "payments"},
    "products": {"lines": "lines", "orders": "lines", "customers": "lines", "stock": "stock"},
    "lines": {"payments": "orders"},
    "payments": {"lines": "orders", "products": "orders"},
}
ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _filled(rows, column):
    return [row[column] for row in rows if row[column] is not None]


MEASURES = {
    "customers.total_credit": lambda rows: sum(_filled(rows, "credit")),
    "stock.in_stock": lambda rows: sum(_filled(rows, "held")),
    "orders.total_freight": lambda rows: sum(_filled(rows, "freight")),
    "orders.mean_freight": lambda rows: sum(known) / len(known) if (known := _filled(rows, "freight")) else None,
    "orders.top_freight": lambda rows: max(_filled(rows, "freight"), default=None),
    "orders.buyers": lambda rows: len(set(_filled(rows, "customer_id"))),
    "orders.paid_freight": lambda rows: sum(_filled([row for row in rows if row["status"] == "paid"], "freight")),
    "orders.rushed": lambda rows: sum(row["rush"] is True for row in rows),
    "lines.sales": lambda rows: sum(row["price"] * row["quantity"] for row in rows),
    "lines.least": lambda rows: min(_filled(rows, "quantity"), default=None),
    "payments.received": lambda rows: sum(_filled(rows, "amount")),
    **{f"{name}.count": len for name in LINKS},
}
RATIO, PARTS = "lines.average_order", ("lines.sales", "orders.count")


@cache
def paths(entity, target):
    if entity == target:
        return [()]
    return [(link, *rest) for link, to in LINKS[entity].items() if to != entity for rest in paths(to, target)]


def root(name):
    return name.split(".")[0]


class ByHand:
    def __init__(self, tables, rules, zone):
        self.zone = zone
        self._keyed = {name: {row.get("id"): row for row in rows} for name, rows in tables.items()}
        named = {name: [row for row in rows if self._passes(rules, name, row)] for name, rows in tables.items()}
        self.rows = dict(named)
        for allowed, opened in rules:
            own = [name for name in LINKS if any(paths(name, root(key)) for key in allowed)]
            for name in LINKS.keys() - {*own, *opened}:
                linked = [self._follow(o, row, path) for o in own for path in paths(o, name) for row in named[o]]
                keys = {id(row) for row in linked}
                self.rows[name] = [row for row in self.rows[name] if id(row) in keys]
        self._keyed = {name: {row.get("id"): row for row in rows} for name, rows in self.rows.items()}
        self._children = {}
        for name, rows in self.rows.items():
            for link, parent in LINKS[name].items():
                for row in rows:
                    self._children.setdefault((name, parent, row[f"{link}_id"]), []).append(row)

    def _follow(self, entity, row, path):
        for link in path:
            entity = LINKS[entity][link]
            row = row and self._keyed[entity].get(row[f"{link}_id"])
        return row

    def _passes(self, rules, entity, row):
        for key, values in (each for allowed, _ in rules for each in allowed.items()):
            owner, *links, last = key.split(".")
            for path in paths(entity, owner):
                end = self._follow(entity, row, (*path, *links))
                if not end or end.get(last, end.get(f"{last}_id")) not in values:
                    return False
        return True

    def value(self, entity, row, name):
        """Of a field of the row or a parent. An entity gives its key and its name."""
        owner, *rest = name.split(".")
        row = self._follow(entity, row, paths(entity, owner)[0])
        for part in rest:
            if part not in LINKS[owner]:
                return row and self._field(row, part)
            row, owner = self._follow(owner, row, [part]), LINKS[owner][part]
        return row and (row["id"], row.get("name", row["id"]))

    def _field(self, row, name):
        if name == "heavy":
            return None if row["freight"] is None else row["freight"] > 50
        if isinstance(row[name], datetime):
            return row[name].replace(tzinfo=UTC).astimezone(self.zone).replace(tzinfo=None)
        return row[name]

    def holds(self, entity, row, filters):
        onward = {}
        for each in filters:
            if not paths(entity, root(each["field"])):
                onward.setdefault(TOWARD[entity][root(each["field"])], []).append(each)
            elif not passes(self.value(entity, row, each["field"]), each):
                return False
        return all(
            any(self.holds(other, near, theirs) for near in self.neighbours(entity, row, other))
            for other, theirs in onward.items()
        )

    def neighbours(self, entity, row, other):
        if paths(entity, other):
            return list(filter(None, [self._follow(entity, row, paths(entity, other)[0])]))
        return self._children.get((other, entity, row["id"]), [])

    def selected(self, entity, query, period):
        filters = [each for each in query.get("where", ()) if each["field"] not in MEASURES]
        filters += [{"field": TIMES[entity], "op": "within", "value": period}] if period else []
        rows = [row for row in self.rows[entity] if self.holds(entity, row, filters)]
        if without := query.get("without"):
            child, theirs = without["entity"], [*without.get("where", ())]
            theirs += (
                [{"field": TIMES[child], "op": "within", "value": without["period"]}] if "period" in without else []
            )
            rows = [
                row for row in rows if not any(self.holds(child, c, theirs) for c in self.below(entity, row, child))
            ]
        return rows

    def below(self, entity, row, child):
        if entity == child:
            return [row]
        step = TOWARD[entity][child]
        return [each for near in self.neighbours(entity, row, step) for each in self.below(step, near, child)]

    def listing(self, query):
        entity, table = query["entity"], []
        filters = [each for each in query.get("where", ()) if each["field"] not in MEASURES]
        theirs = [each for each in filters if not paths(entity, root(each["field"]))]
        for row in self.selected(entity, query, query.get("period")):

            def cell(name, row=row):
                if name not in MEASURES:
                    return shown(self.value(entity, row, name))
                below = self.below(entity, row, root(name))
                return MEASURES[name]([each for each in below if self.holds(root(name), each, theirs)])

            if all(passes(cell(each["field"]), each) for each in query.get("where", ()) if each not in filters):
                table.append([cell(name) for name in query["fields"]])
        return table

    def _grouped(self, measure, query, period, by, grain, years=0):
        entity = base = root(measure)
        if any(not paths(entity, root(name)) for name in query.get("by", ())):
            base = next(b for b in ("orders", "lines") if all(paths(b, root(n)) for n in (measure, *query["by"])))
        groups = {}
        for row in self.selected(base, query, period):
            key = [self.value(base, row, name) for name in by]
            key = [first_day(self.value(base, row, TIMES[base]), grain, years), *key] if grain else key
            counted = self._follow(base, row, paths(base, entity)[0])
            groups.setdefault(tuple(key), {}).update({id(counted): counted} if counted else {})
        return {key: MEASURES[measure](list(rows.values())) for key, rows in groups.items()}

    def aggregate(self, query):
        by, grain, period = query.get("by", ()), query.get("grain"), query.get("period")
        having = [each for each in query.get("where", ()) if each["field"] in MEASURES]
        leaves = {leaf for name in query["measures"] for leaf in (PARTS if name == RATIO else [name])}
        now = {leaf: self._grouped(leaf, query, period, by, grain) for leaf in leaves}
        before = {}
        if "compare" in query:
            earlier = "..".join(str(int(day[:4]) - 1) + day[4:] for day in period.split(".."))
            before = {leaf: self._grouped(leaf, query, earlier, by, grain, 1) for leaf in leaves}

        def value(found, name, key):
            if name == RATIO:
                return divide(*(value(found, part, key) for part in PARTS))
            return found[name].get(key, MEASURES[name]([]))

        table = []
        for key in {key for found in (*now.values(), *before.values()) for key in found} if by or grain else [()]:
            row = list(map(shown, key))
            for name in query["measures"]:
                row.append(current := value(now, name, key))
                if before:
                    row.append(earlier := value(before, name, key))
                    row.append(None if None in (current, earlier) else divide((current - earlier) * 100, earlier))
                if query.get("share"):
                    row.append(divide(current * 100, self._grouped(name, query, period, (), None).get((), 0)))
            if all(passes(value(now, each["field"], key), each) for each in having):
                table.append(row)
        return table


def divide(above, below):
    return above / below if below else None


def shown(value):
    return value[1] if isinstance(value, tuple) else str(value) if isinstance(value, date) else value


def first_day(moment, grain, years):
    if moment is None:
        return None
    day = date(moment.year + years, moment.month, moment.day)
    if grain in ("day", "week"):
        return day - timedelta(day.weekday() * (grain == "week"))
    months = {"month": 1, "quarter": 3, "year": 12}[grain]
    return date(day.year, (day.month - 1) // months * months + 1, 1)


def passes(value, test):
    op, wanted = test["op"], test.get("value")
    if isinstance(value, tuple):
        value = value[isinstance(wanted, str)]
    if op in ("empty", "not_empty"):
        return (value is None) == (op == "empty")
    if op in ("=", "!=", "in", "not_in"):
        return (value in (wanted if isinstance(wanted, list) else [wanted])) == (op in ("=", "in"))
    if value is None:
        return False
    if op == "within":
        return wanted[:10] <= str(value)[:10] <= wanted[-10:]
    if op == "contains":
        return wanted.lower() in value.lower()
    return ORDERINGS[op](str(value)[:10] if isinstance(value, date) else value, wanted)
