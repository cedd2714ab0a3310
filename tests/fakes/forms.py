"""A form as a platform's client holds it, and the rules that the client enforces before it submits."""

from dataclasses import dataclass, field
from datetime import date


@dataclass(kw_only=True)
class Control:
    name: str
    kind: str = "text"
    value: str = ""
    required: bool = False
    options: dict = field(default_factory=dict)
    """Each value, by its label."""
    longest: int | None = None

    def __post_init__(self):
        self._check()

    @property
    def shown(self):
        return next((label for label, value in self.options.items() if value == self.value), self.value)

    def enter(self, typed):
        """A choice is made by its label."""
        self.value = self.options[typed] if self.kind == "choice" and typed else typed
        self._check()

    def _check(self):
        if not self.value:
            return
        if self.kind == "date":
            assert date.fromisoformat(self.value).isoformat() == self.value
        elif self.kind == "number":
            float(self.value)
        assert self.kind != "choice" or self.value in self.options.values()
        assert len(self.value) <= (self.longest or len(self.value))


def inputs(controls):
    """For `Shown.inputs`."""
    return {label: control.shown for label, control in controls.items()}


def fill(controls, typed):
    """`controls` and `typed` are by label."""
    for label, text in typed.items():
        controls[label].enter(text)
    missing = [label for label, control in controls.items() if control.required and not control.value]
    assert not missing, f"the client does not submit a form without {missing}"
    return list(controls.values())
