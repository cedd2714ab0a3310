"""What a stored request keeps about its approval, besides who has given one."""

from typing import Literal, Self

from pydantic import BaseModel

from reachbot._config.access import Approvers, Escalation, FeishuApproval
from reachbot._types.external_approvals import ExternalApproval
from reachbot._types.text import Language


class ApprovalRequirement(BaseModel, frozen=True):
    """One rule's demand for approval. The fields are those of `Approvers`."""

    roles: tuple[str, ...]
    count: int
    reason: dict[Language, str]
    manager: bool = False
    deputy_roles: tuple[str, ...] = ()
    escalate: Escalation | None = None
    feishu: FeishuApproval | None = None

    @property
    def approvers(self) -> Approvers:
        return Approvers(**{name: getattr(self, name) for name in Approvers.model_fields})


class ApprovalFlow(BaseModel):
    """One instance of a platform's own approval flow."""

    settings: FeishuApproval
    request: ExternalApproval
    status: Literal["new", "open", "approved", "closed"] = "new"
    approved_by: tuple[str, ...] = ()
    failures: int = 0
    """In a row."""

    def serves(self, need: ApprovalRequirement) -> bool:
        own, wanted = self.settings, need.feishu
        return bool(wanted and (own.channel, own.approval_code) == (wanted.channel, wanted.approval_code))


class ApprovalState(BaseModel):
    asked_at: float | None = None
    """When approvers were first asked."""
    basis: str = ""
    """A digest of the rules and of the requester's facts, as they were when approvers were last asked."""
    stood_in_for: dict[str, tuple[str, ...]] = {}
    """For each deputy who approved, whose deputy they were then."""
    flows: list[ApprovalFlow] = []

    def for_an_item(self) -> Self:
        """What an item of a plan has of the plan's."""
        return self.model_copy(update={"flows": [flow for flow in self.flows if flow.status == "approved"]})
