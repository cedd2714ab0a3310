"""Feishu Approval. An instance goes by the `uuid` that it was opened with, which Feishu lets through only once."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from pydantic import Json as InText

from reachbot import ExternalApproval, ExternalDecision, SendError
from reachbot_channels._common.payloads import Json, Payload, to_json
from reachbot_channels.feishu.api import FeishuApi, FeishuError

_APPROVAL = "/open-apis/approval/v4"
_UUID_TAKEN = 60012


class _Widget(Payload):
    id: str
    type: str
    custom_id: str = ""
    name: str = ""


class _FlowDefinition(Payload):
    form: InText[list[_Widget]]


class _ApprovalStep(Payload):
    """A task, or an entry of the timeline."""

    type: str = ""
    status: str = ""
    open_id: str = ""
    comment: str = ""


class _ApprovalInstance(Payload):
    status: str
    instance_code: str = ""
    reverted: bool = False
    task_list: list[_ApprovalStep] = []
    timeline: list[_ApprovalStep] = []


class FeishuApprovals:
    """Every method can raise `SendError`."""

    def __init__(self, api: FeishuApi) -> None:
        self._api = api
        self._subscribed: set[str] = set()

    async def open(self, approval: ExternalApproval) -> None:
        flow = f"{_APPROVAL}/approvals/{quote(approval.flow, safe='')}"
        form = to_json(list(_filled((await self._api.request(_FlowDefinition, flow)).form, approval)))
        if approval.flow not in self._subscribed:
            with suppress(SendError):  # A second subscription is refused too. Without one, polling hears the result.
                await self._api.request(Payload, f"{flow}/subscribe", body={})
                self._subscribed.add(approval.flow)
        body = {"approval_code": approval.flow, "open_id": approval.account, "uuid": approval.id, "form": form}
        try:
            await self._api.request(Payload, f"{_APPROVAL}/instances", body=body | {"allow_submit_again": False})
        except FeishuError as error:
            if error.code != _UUID_TAKEN:
                raise

    async def read(self, approval: ExternalApproval) -> ExternalDecision:
        instance = await self._instance(approval)
        if instance.status == "PENDING":
            return ExternalDecision(status="pending")
        if instance.reverted or instance.status not in ("APPROVED", "REJECTED"):
            return ExternalDecision(status="withdrawn")
        tasks = [each for each in instance.task_list if each.status == instance.status and "AUTO" not in each.type]
        return ExternalDecision(
            status="approved" if instance.status == "APPROVED" else "rejected",
            accounts=tuple(dict.fromkeys(each.open_id for each in tasks if each.open_id)),
            reason=next((each.comment for each in instance.timeline if each.type == "REJECT"), ""),
        )

    async def cancel(self, approval: ExternalApproval) -> None:
        if (instance := await self._instance(approval)).status == "PENDING":
            body = {
                "approval_code": approval.flow,
                "instance_code": instance.instance_code,
                "user_id": approval.account,
            }
            await self._api.request(Payload, f"{_APPROVAL}/instances/cancel", body=body, user_id_type="open_id")

    async def _instance(self, approval: ExternalApproval) -> _ApprovalInstance:
        return await self._api.request(_ApprovalInstance, f"{_APPROVAL}/instances/{approval.id}")


def _filled(widgets: list[_Widget], approval: ExternalApproval) -> Iterator[Json]:
    """A field that is named for an argument gets its value, and the first other text field gets the request."""
    free = []
    for widget in widgets:
        value = approval.values.get(widget.custom_id, approval.values.get(widget.name))
        if widget.type in ("number", "amount") and isinstance(value, int | float):
            yield {"id": widget.id, "type": widget.type, "value": value}
        elif widget.type in ("input", "textarea") and value is not None:
            yield {"id": widget.id, "type": widget.type, "value": str(value)}
        elif widget.type in ("input", "textarea"):
            free.append(widget)
    if not free:
        raise SendError("refused", "the flow's form has no text field for the request: add a multi-line one")
    widget = min(free, key=lambda each: each.type != "textarea")
    text = approval.text if widget.type == "textarea" else approval.text.replace("\n", " | ")
    yield {"id": widget.id, "type": widget.type, "value": text}
