"""The config's keys for long-term memory."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from reachbot._config.fields import Duration, Many
from reachbot._types.settings import Settings


class Memory(Settings):
    enabled: bool = True
    """If not, nothing is stored or recalled. `memory: false` says the same."""
    off_for: Many[str] = ()
    """Keys of `users`, or `<channel>:<account>`, for whom nothing is stored or recalled."""
    infer: bool = True
    """Also keep a preference that someone states in three separate conversations."""
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    """How many things one person can ask to have remembered."""
    keep: Duration = 365 * 86400.0
    """How long a person's memories are kept after the last change to them."""

    @model_validator(mode="before")
    @classmethod
    def _as_switch(cls, raw: Any) -> Any:
        return {"enabled": raw} if isinstance(raw, bool | str) else raw

    def is_on_for(self, person_id: str) -> bool:
        return self.enabled and person_id not in self.off_for
