"""What the domains' settings are made of."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


ConfigPath: TypeAlias = Annotated[Path, AfterValidator(beside_config)]
Many: TypeAlias = Annotated[tuple[T, ...], BeforeValidator(_one_or_many)]
