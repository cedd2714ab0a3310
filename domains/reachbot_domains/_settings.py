"""What the domains' settings are made of."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

T = TypeVar("T")


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


ConfigPath: TypeAlias = Annotated[Path, AfterValidator(beside_config)]
Many: TypeAlias = Annotated[tuple[T, ...], BeforeValidator(_one_or_many)]
