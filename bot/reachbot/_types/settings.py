"""The base of every part of the config."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Takes a number where it wants text, quotes no value in its errors, and describes each key by its docstring."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )
