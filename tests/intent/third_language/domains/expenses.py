from typing import Annotated

from pydantic import Field

from reachbot import Domain, Period, ToolContext

domain = Domain("expenses")


@domain.tool(
    action="query",
    examples=["gastos mayores de 100", "muestra los gastos mayores de 20 del mes pasado", "gastos de ayer", "gastos"],
    reply={
        "en": "Over {{ result.amount }}",
        "es": "Más de {{ result.amount }} en {{ result.days }} días, hace {{ result.ago }}",
    },
)
def find(
    ctx: ToolContext,
    amount: Annotated[float, Field(json_schema_extra={"x-label": {"es": "importe"}})],
    period: Period | None = None,
) -> dict:
    """Find expenses over an amount."""
    days, ago = ((period.last - period.first).days + 1, (ctx.now.date() - period.first).days) if period else (0, 0)
    return {"amount": int(amount), "days": days, "ago": ago}
