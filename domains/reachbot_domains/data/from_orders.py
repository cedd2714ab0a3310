"""The ready model of an orders domain's one table."""

from typing import Any

import sqlalchemy as sa

from reachbot._sql import Database
from reachbot._types.language_packs import languages, pack
from reachbot_domains.data.settings import DataModelSettings
from reachbot_domains.orders.arguments import status_words
from reachbot_domains.orders.regions import Regions
from reachbot_domains.orders.settings import OrdersSettings, fold

BOUND_FIELDS = {
    "order_id": "orders.id",
    "status": "orders.status",
    "customer": "orders.customer",
    "region": "orders.region",
}


def orders_model(orders: OrdersSettings, database: Database) -> DataModelSettings:
    """Its fields have the names of the orders tools' results, so that one `hide` covers both."""
    preparer = sa.make_url(f"{database.dialect}://").get_dialect()().identifier_preparer
    columns = orders.mapped
    quoted = {name: preparer.quote(column) for name, column in columns.items()}
    fields: dict[str, dict[str, Any]] = {name: {"column": column} for name, column in columns.items()}
    measures: dict[str, dict[str, Any]] = {}
    for name in fields.keys() & {"total", "refunded"}:
        amount = f"{quoted[name]} / 100.0" if orders.cents else quoted[name]
        fields[name] = {"sql": amount, "currency": orders.currency}
    counted = {}
    if "status" in fields:
        whens = [
            f"WHEN {_literal(fold(word))} THEN '{status}'"
            for status, words in orders.statuses.items()
            for word in words
        ]
        status = (
            f"CASE LOWER(TRIM({(stored := _as_text(quoted['status'], database))})) {' '.join(whens)} ELSE {stored} END"
        )
        fields["status"] = {"sql": status, "type": "text", "values": status_words(orders)}
        counted = {"where": [{"field": "status", "op": "!=", "value": "cancelled"}]}  # As reports count sales.
    if "region" in fields:
        fields["region"]["values"] = Regions((), orders.regions).words
    if orders.date_format and "placed_at" in fields:
        fields["placed_at"] = {"sql": f"iso_text(CAST({quoted['placed_at']} AS BLOB))"}
    if "total" in fields:
        measures["sales"] = {"sum": fields["total"]["sql"], "currency": orders.currency, **counted}
        measures["average_order"] = {"average": fields["total"]["sql"], "currency": orders.currency, **counted}
    if "refunded" in fields:
        measures["refunds"] = {"sum": fields["refunded"]["sql"], "currency": orders.currency}
    for name, entry in (*fields.items(), *measures.items()):
        entry["words"] = [word for each in languages() for word in pack(each, "data").get("orders", {}).get(name, ())]
    entity = {
        "table": orders.table,
        "key": columns["id"],
        "label": "id",
        "time": "placed_at" if "placed_at" in fields else None,
        "fields": fields,
        "measures": measures,
    }
    default = "orders.sales" if "sales" in measures else "orders.count"
    return DataModelSettings.model_validate({"entities": {"orders": entity}, "default_measure": default})


def _as_text(column: str, database: Database) -> str:
    return f"CAST({column} AS TEXT)" if database.dialect == "postgresql" else column


def _literal(word: str) -> str:
    return "'" + word.replace("'", "''") + "'"
