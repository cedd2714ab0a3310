"""What is wrong with a config, said by key so that any layer can say it and the loader can find the line."""

from dataclasses import dataclass
from typing import TypeAlias

KeyPath: TypeAlias = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Problem:
    path: KeyPath
    """From the top of the file, such as `("tenants", "acme", "guard", 2, "when")`."""
    message: str
    """What is wrong and the likely fix. It quotes no secret."""


class ConfigError(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(problem.message for problem in problems))
        self.problems = problems
