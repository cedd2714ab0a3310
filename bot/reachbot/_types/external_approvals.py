"""An approval that a platform's own flow decides, such as Feishu Approval."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class ExternalApproval:
    id: str
    """Up to 64 capitals, digits and hyphens. It is the same for every try, and names one instance."""
    flow: str
    """The platform's code for the flow."""
    account: str
    """The requester's."""
    text: str
    """All that an approver's card would say, as plain text."""
    values: Mapping[str, str | int | float] = field(default_factory=dict)
    """The call's arguments, for the fields of the flow's form that have their names."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExternalDecision:
    status: Literal["pending", "approved", "rejected", "withdrawn"]
    accounts: tuple[str, ...] = ()
    """The people who approved or rejected. An automatic step is nobody's."""
    reason: str = ""
