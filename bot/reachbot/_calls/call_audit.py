"""The audit entry, the log line and the metric of one call."""

from reachbot._audit.entries import Entry, audit
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.workspace import Workspace
from reachbot._observe.logs import security_log, tool_log
from reachbot._store.protocol import Commit


def record_call(workspace: Workspace, commit: Commit, entry: Entry, ending: ToolResult) -> None:
    entry = entry.model_copy(update={"detail": {**entry.detail, "fault": True}}) if ending.fault else entry
    audit(commit, entry)
    log = security_log if ending.status == "denied" else tool_log
    log.log(
        "WARNING" if ending.fault or ending.status == "denied" else "INFO",
        "{} for {}: {}",
        entry.tool,
        entry.user,
        " ".join(filter(None, (ending.status, ending.code))),
    )
    if ending.status != "pending":
        label = entry.tool if entry.tool in workspace.registry else "unknown"
        status = "refused" if ending.status == "error" and not ending.fault else ending.status
        workspace.metrics.call(workspace.name, label or "", status, (entry.latency_ms or 0) / 1000)
