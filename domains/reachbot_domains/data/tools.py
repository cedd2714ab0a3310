"""The data tools."""

from typing import Any

from reachbot import Domain, Period, Table, ToolContext
from reachbot._types.defaults import MOST_ROWS
from reachbot_domains.data.answers import DataAnswer
from reachbot_domains.data.arguments import (
    Compare,
    EntityName,
    Fields,
    GrainOption,
    Groups,
    Limit,
    Measures,
    Mine,
    Part,
    Share,
    Sort,
    Where,
    Without,
)
from reachbot_domains.data.parser import understand
from reachbot_domains.data.schema import tailor
from reachbot_domains.data.settings import DataSettings
from reachbot_domains.data.source import QUERY_SECONDS, open_source
from reachbot_domains.data.sql.row_rules import rule_fault

_KEPT_ROWS = 500

domain: Domain = Domain(
    "data",
    settings=DataSettings,
    lifespan=lambda settings: open_source(settings, offline=domain.offline),
    tailor=tailor,
    understand=understand,
    restrict=lambda _, source, rows, opened: rule_fault(source.model, rows, opened),
)
_OPTIONS: dict[str, Any] = {"action": "query", "timeout": QUERY_SECONDS + 5, "retries": 0}


# The examples are for `help`. They fit any model, and take no request from another tool.
@domain.tool(
    title={"en": "Ask about the data", "zh": "数据问答"},
    examples=["what metrics are there?", "有哪些指标可以查？"],
    **_OPTIONS,
)
def query(
    ctx: ToolContext,
    measures: Measures,
    by: Groups = None,
    grain: GrainOption = None,
    where: Where = None,
    without: Without = None,
    period: Period | None = None,
    compare: Compare = None,
    share: Share = None,
    part: Part = None,
    mine: Mine = None,
    sort: Sort = None,
    limit: Limit = None,
) -> Table:
    """Work out totals, counts, averages, shares, rankings, trends and comparisons over the company's data.

    Names are entity.name, and may follow links, as in orders.customer.country.
    """
    return _table(locals(), _KEPT_ROWS)


@query.all_rows
def all_groups(
    ctx: ToolContext,
    measures: Measures,
    by: Groups,
    grain: GrainOption,
    where: Where,
    without: Without,
    period: Period | None,
    compare: Compare,
    share: Share,
    part: Part,
    mine: Mine,
    sort: Sort,
    limit: Limit,
) -> Table:
    return _table(locals(), MOST_ROWS + 1)


@domain.tool(
    name="list",
    title={"en": "List records", "zh": "列出数据"},
    examples=["what data is available?", "有哪些数据可以查？"],
    **_OPTIONS,
)
def list_rows(
    ctx: ToolContext,
    entity: EntityName,
    fields: Fields = None,
    where: Where = None,
    without: Without = None,
    period: Period | None = None,
    mine: Mine = None,
    sort: Sort = None,
    limit: Limit = None,
) -> Table:
    """List single records of the company's data, such as the latest or biggest, or those that pass filters.

    Names are entity.name, and may follow links. A measure is worked out for each record, over its children.
    """
    return _table(locals(), _KEPT_ROWS)


@list_rows.all_rows
def all_records(
    ctx: ToolContext,
    entity: EntityName,
    fields: Fields,
    where: Where,
    without: Without,
    period: Period | None,
    mine: Mine,
    sort: Sort,
    limit: Limit,
) -> Table:
    return _table(locals(), MOST_ROWS + 1)


def _table(parameters: dict[str, Any], most_rows: int) -> Table:
    return DataAnswer(parameters["ctx"], parameters).table(most_rows)
