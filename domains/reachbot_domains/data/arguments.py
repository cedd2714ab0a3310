"""The typed query, as the parser and a language model write it."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from reachbot_domains._wording import argument

Operator: TypeAlias = Literal["=", "!=", ">", ">=", "<", "<=", "in", "not_in", "contains", "empty", "not_empty"]
Grain: TypeAlias = Literal["day", "week", "month", "quarter", "year"]
Comparison: TypeAlias = Literal["previous", "last_year"]

MOST_VALUES = 1000


class FieldFilter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str = Field(description="A field, an entity (matched by its name or key), or a measure.")
    op: Operator = "="
    value: Any = Field(None, description="A list for in and not_in. For a time, a date or words such as 'March'.")
    per: str | None = Field(None, description="For a measure: test it for each row of this entity, not each group.")


class MissingChild(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    entity: str
    where: list[FieldFilter] = Field([], max_length=20)
    period: str | None = Field(None, description="Words such as 'since March'.")


Measures: TypeAlias = Annotated[
    list[str],
    Field(min_length=1, max_length=10),
    argument(
        "measures",
        "指标",
        "What to work out. Every entity has entity.count. Also sum(field), average(field), min(field), max(field), "
        "distinct(field), and measure/measure.",
    ),
]
EntityName: TypeAlias = Annotated[str, argument("entity", "对象", "What to list, one to a row.")]
Groups: TypeAlias = Annotated[
    list[str] | None, Field(max_length=5), argument("by", "分组", "Entities or fields to group by.")
]
Fields: TypeAlias = Annotated[
    list[str] | None,
    Field(max_length=50),
    argument("fields", "字段", "Its fields, its parents' fields, and measures. * stands for the usual ones."),
]
GrainOption: TypeAlias = Annotated[Grain | None, argument("each", "时间粒度", "One row for each of these.")]
Where: TypeAlias = Annotated[
    list[FieldFilter] | None, Field(max_length=20), argument("where", "条件", "Filters, all of which must hold.")
]
Part: TypeAlias = Annotated[
    list[FieldFilter] | None,
    Field(max_length=20),
    argument("part", "部分", "For 'what share of X is Y': the filters that make Y. Each row gets its own percentage."),
]
Without: TypeAlias = Annotated[
    MissingChild | None, argument("without", "没有", "Only rows with no such child, as customers with no orders.")
]
Compare: TypeAlias = Annotated[
    Comparison | None, argument("compare with", "对比", "Adds the earlier value and the change. It needs a period.")
]
Share: TypeAlias = Annotated[bool | None, argument("share", "占比", "Adds each row's percentage of the total.")]
Mine: TypeAlias = Annotated[bool | None, argument("only mine", "只看我的", "Only the asker's own, for 'my'.")]
Sort: TypeAlias = Annotated[
    str | None,
    argument("sort", "排序", "A measure, a field, period, change or share. A leading - puts the largest first."),
]
Limit: TypeAlias = Annotated[int | None, Field(ge=1, le=100_000), argument("limit", "条数", "Only the first so many.")]
