"""A made-up shop with what trips SQL up: null and dangling links, shared names, two paths, and sibling children."""

from datetime import date, datetime, timedelta
from random import Random

import sqlalchemy as sa

from benchmarks.data.asking import connected

MODEL = """
entities:
  reps:
    key: id
    label: name
    links: {manager: {to: reps, by: manager_id}}
    fields: {name: {}, team: {}}
  customers:
    key: id
    label: name
    links: {rep: {to: reps, by: rep_id}}
    fields: {name: {}, country: {}, credit: {}}
    measures: {total_credit: {sum: credit}}
  categories: {key: id, label: name, fields: {name: {}}}
  products:
    key: id
    label: name
    links: {category: {to: categories, by: category_id}}
    fields: {name: {}, price: {}}
  stock:
    key: id
    links: {product: {to: products, by: product_id}}
    fields: {held: {}}
    measures: {in_stock: {sum: held}}
  orders:
    key: id
    time: placed
    links: {customer: {to: customers, by: customer_id}, taker: {to: reps, by: taker_id}}
    fields: {placed: {}, status: {}, freight: {}, rush: {type: boolean}, heavy: {sql: "freight > 50", type: boolean}}
    measures:
      total_freight: {sum: freight}
      mean_freight: {average: freight}
      top_freight: {max: freight}
      buyers: {distinct: customer_id}
      paid_freight: {sum: freight, where: "status = 'paid'"}
      rushed: {where: [{field: rush, value: true}]}
  lines:
    key: [order_id, product_id]
    links: {order: {to: orders, by: order_id}, product: {to: products, by: product_id}}
    fields: {quantity: {}}
    measures:
      sales: {sum: "price * quantity", currency: USD}
      least: {min: quantity}
      average_order: {ratio: [lines.sales, orders.count]}
  payments:
    key: id
    time: paid
    links: {order: {to: orders, by: order_id}}
    fields: {paid: {}, method: {}}
    measures: {received: {sum: amount}}
default_measure: lines.sales
"""
COUNTRIES = ["Germany", "France", "中国", "Côte d'Ivoire", "100%"]
STATUSES = ["new", "paid", "void"]
_TYPES = {int: sa.Integer, str: sa.String(40), float: sa.Double, bool: sa.Boolean, date: sa.Date, datetime: sa.DateTime}


def invent(seed):
    """The rows of each table. Times are in UTC."""
    random = Random(seed)

    def maybe(value):
        return None if random.random() < 0.1 else value

    def link(most):
        return maybe(random.randint(1, most + 1))  # The last is no row's key.

    def money(most):
        return random.randrange(most * 4) / 4

    def moment():
        day = datetime(2023, 1, 1) + timedelta(random.randrange(540))  # noqa: DTZ001
        day = day.replace(day=1) if random.random() < 0.3 else day
        return day + timedelta(minutes=random.randrange(1440))

    def rows(count, **makers):
        return [{"id": key, **{name: make(key) for name, make in makers.items()}} for key in range(1, count + 1)]

    return {
        "reps": rows(5, name=lambda n: f"Rep {n}", team=lambda n: "ab"[n % 2], manager_id=lambda n: n // 2 or None),
        "customers": rows(
            16,
            name=lambda n: f"Customer {n % 13}",
            country=lambda _: maybe(random.choice(COUNTRIES)),
            credit=lambda _: maybe(money(900)),
            rep_id=lambda _: link(4),
        ),
        "categories": rows(4, name=lambda n: f"Category {n}"),
        "products": rows(14, name=lambda n: f"Product {n}", price=lambda _: money(40), category_id=lambda _: link(3)),
        "stock": rows(12, product_id=lambda _: link(14), held=lambda _: random.randrange(50)),
        "orders": rows(
            120,
            customer_id=lambda _: link(14),
            taker_id=lambda _: link(3),
            placed=lambda _: maybe(moment()),
            status=lambda _: maybe(random.choice(STATUSES)),
            freight=lambda _: maybe(money(100)),
            rush=lambda _: maybe(random.random() < 0.3),
        ),
        "lines": [
            {"order_id": order, "product_id": product, "price": money(40), "quantity": random.randint(1, 9)}
            for order in range(1, 123)
            for product in random.sample([*range(1, 13), 99], random.randrange(4))
        ],
        "payments": rows(
            90,
            order_id=lambda _: link(120),
            paid=lambda _: maybe(moment().date()),
            method=lambda _: random.choice(["card", "cash"]),
            amount=lambda _: money(200),
        ),
    }


def load(url, tables):
    metadata = sa.MetaData()
    with connected(url) as connection:
        for name, rows in tables.items():
            kinds = {column: type(next(row[column] for row in rows if row[column] is not None)) for column in rows[0]}
            columns = [sa.Column(column, _TYPES[kind]) for column, kind in kinds.items()]
            table = sa.Table(name, metadata, *columns, mysql_charset="utf8mb4")
            table.create(connection)
            connection.execute(table.insert(), rows)
