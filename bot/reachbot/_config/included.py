"""Keys of a domain whose value may be written in a YAML file of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from reachbot._config.document import Fault, Node, UnreadableError, read_yaml
from reachbot._config.loader import LoadedConfig
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._config.sources import Sources


def with_files(loaded: LoadedConfig, model: type[BaseModel], raw: Mapping[str, Any], path: KeyPath) -> dict[str, Any]:
    """`raw`, with the file's contents for each file name under a key marked `x-file`. Raises `ConfigError`."""
    marked = [name for name, field in model.model_fields.items() if field.json_schema_extra == {"x-file": True}]
    named = [name for name in marked if isinstance(raw.get(name), str)]
    return {**raw, **{name: _read(loaded, raw[name], (*path, name)) for name in named}}


def _read(loaded: LoadedConfig, name: str, path: KeyPath) -> Any:
    faults: list[Fault] = []
    try:
        if (data := Sources(loaded.folder).read(loaded.folder / Path(name).expanduser())) is None:
            raise ConfigError(Problem(path, f"there is no file {name}; paths start at the config's folder"))
        node = read_yaml(data, name, faults)
    except UnreadableError as error:
        faults += error.faults
    if faults:
        raise ConfigError(*(Problem(path, str(fault)) for fault in faults))
    loaded._root.find(path).value = node.value  # So that a problem within it is reported with that file's line.
    return _plain(node)


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return [_plain(child) for child in node.value] if isinstance(node.value, list) else node.value
