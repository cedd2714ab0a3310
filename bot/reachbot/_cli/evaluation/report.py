"""The figures of a run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

from reachbot._cli.evaluation.judging import NO_TOOL, CheckVerdict

_EDGES = (0.0, 0.5, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True, slots=True, repr=False)
class Report:
    """As text, it is what `reach eval` prints."""

    steps: tuple[CheckVerdict, ...]

    @property
    def passed(self) -> bool:
        return not any(step.problems for step in self.steps)

    def as_json(self) -> dict[str, Any]:
        """What `reach eval --json` prints."""
        checked = [step for step in self.steps if step.checked]
        labelled = [step for step in self.steps if step.expected_tool]
        confused = Counter((step.expected_tool, step.tool) for step in labelled if step.tool != step.expected_tool)
        failed = sum(bool(step.problems) for step in checked)
        return {
            "passed": self.passed,
            "checked": len(checked),
            "failed": failed,
            "accuracy": 1 - failed / len(checked),
            "labelled": len(labelled),
            "tool_accuracy": 1 - confused.total() / len(labelled) if labelled else None,
            "confusions": [{"expected": a, "got": b, "count": count} for (a, b), count in confused.most_common()],
            "calibration": list(_calibration(labelled)),
            "answered_by": dict(Counter(step.brain for step in self.steps if step.brain)),
            "tokens": sum(step.tokens for step in self.steps),
            "cost": round(sum(step.cost for step in self.steps), 6),
            "steps": [asdict(step) for step in self.steps],
        }

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        figures = self.as_json()
        for step in (step for step in self.steps if step.problems):
            yield f"FAILED {step.place} {step.conversation}".rstrip()
            yield f"  {_short(step.step)}"
            yield f"  bot: {_short(step.reply)}"
            yield from (f"  - {problem}" for problem in step.problems)
            yield ""
        if figures["confusions"]:
            yield "Confusions"
            yield from ("  {expected} taken for {got}: {count}".format(**row) for row in figures["confusions"])
            yield ""
        if figures["calibration"]:
            yield "Confidence  Messages  Mean  Right tool"
            row_text = "{from:.1f} to {to:.1f}  {count:8}  {confidence:.2f}  {accuracy:10.0%}"
            yield from (row_text.format(**row) for row in figures["calibration"])
            yield ""
        if figures["labelled"]:
            yield "Right tool: {tool_accuracy:.1%} of {labelled} messages".format(**figures)
        yield "Answered by: " + (", ".join(f"{brain} {n}" for brain, n in figures["answered_by"].items()) or "nobody")
        yield f"Tokens: {figures['tokens']:,}" + (f", costing {figures['cost']:g}" if figures["cost"] else "")
        passed = figures["checked"] - figures["failed"]
        yield "{} of {checked} steps passed ({accuracy:.1%})".format(passed, **figures)


def _calibration(labelled: list[CheckVerdict]) -> Iterator[dict[str, float]]:
    """How often the tool was right, by how sure the bot was of it."""
    named = [(step.confidence or 0.0, step.tool == step.expected_tool) for step in labelled if step.tool != NO_TOOL]
    for low, high in pairwise(_EDGES):
        if inside := [(sure, right) for sure, right in named if low <= sure < high or sure == high == 1]:
            confidence, accuracy = map(fmean, zip(*inside, strict=True))
            yield {"from": low, "to": high, "count": len(inside), "confidence": confidence, "accuracy": accuracy}


def _short(text: str) -> str:
    return " ".join(text.split())[:300]
