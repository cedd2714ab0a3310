"""From `reach.yaml` and the files that it names to a `Config`, or to everything that is wrong with them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from reachbot._config.document import MOST_DEPTH, TOO_DEEP, Fault, Node, UnreadableError, read_yaml
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._config.references import reference_problems
from reachbot._config.schema import Config
from reachbot._config.sections import parse_section
from reachbot._config.sources import Sources
from reachbot._config.user_sheet import SUFFIXES, read_users
from reachbot._config.variables import VariableError, Variables
from reachbot._observe.secrets import scrub

_MOST_SHOWN = 50
_Reader: TypeAlias = Callable[[bytes, str, list[Fault]], Node]


class InvalidConfigError(Exception):
    """Its text is ready to print: a line for each problem."""

    def __init__(self, faults: Iterable[Fault], sources: Sources) -> None:
        self.faults = tuple(sorted(set(faults)))
        self.sources = sources
        super().__init__(_report(self.faults))


@dataclass(frozen=True, slots=True, eq=False)
class LoadedConfig:
    config: Config = field(repr=False)
    path: Path
    """Absolute, with symlinks left as they are."""
    sources: Sources = field(repr=False)
    _root: Node = field(repr=False)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that was read."""
        return tuple(path for path, stamp in self.sources.stamps.items() if stamp)

    @property
    def digest(self) -> str:
        """Of the files' contents, wherever they lie."""
        return self.sources.digest

    def locate(self, key_path: KeyPath) -> str:
        """Such as `reach.yaml:12`: the key, or the nearest one around it that is written."""
        node = self._root.find(key_path)
        return f"{node.file}:{node.line}"

    def describe(self, error: ConfigError) -> str:
        return _report(sorted({_placed(self._root, problem) for problem in error.problems}))


def load_config(path: Path) -> LoadedConfig:
    """Blocks. Raises `InvalidConfigError`."""
    path = path.expanduser().absolute()
    sources = Sources(path.parent)
    faults: list[Fault] = []
    try:
        if (data := sources.read(path)) is None:
            raise UnreadableError(Fault(str(path), 0, "there is no such file: name one with -c, or run `reach init`"))
        root = read_yaml(data, path.name, faults)
        if not isinstance(root.value, dict):
            raise UnreadableError(
                Fault(path.name, root.line, "expected keys such as `tenants:`; `reach init` writes an example")
            )
        assembly = _Assembly(sources, faults)
        assembly.include_files(root)
        raw = assembly.plain(root, ())
    except UnreadableError as error:
        raise InvalidConfigError([*faults, *error.faults], sources) from None

    problems: list[Problem] = []
    try:
        config = parse_section(Config, raw, (), {"folder": path.parent})
    except ConfigError as error:
        problems += error.problems
    problems += reference_problems(raw)
    # What could not be read, or had no value to substitute, has its own fault already.
    faults += [_placed(root, problem) for problem in problems if problem.path not in assembly.unresolved]
    if faults:
        raise InvalidConfigError(faults, sources)
    return LoadedConfig(config, path, sources, root)


class _Assembly:
    """Puts included files and variables' values in their places."""

    def __init__(self, sources: Sources, faults: list[Fault]) -> None:
        self._sources = sources
        self._faults = faults
        self._variables = Variables(sources, faults)
        self.unresolved: set[KeyPath] = set()

    def include_files(self, root: Node) -> None:
        tenants = root.value.get("tenants")
        for name, tenant in tenants.value.items() if tenants and isinstance(tenants.value, dict) else ():
            if not isinstance(keys := tenant.value, dict):
                continue
            if (users := keys.get("users")) and isinstance(users.value, str):
                path: KeyPath = ("tenants", name, "users")
                file = self._sources.folder / self._file_name(users, path)
                read: _Reader = read_yaml
                if file.suffix.lower() in SUFFIXES:
                    channels = keys["channels"].value if "channels" in keys else None
                    read = partial(read_users, channels=channels if isinstance(channels, dict) else ())
                    keys.setdefault("directory", Node({}, users.file, users.line))
                if (found := self._read(users, path, file, read)) is None:
                    self.unresolved.add(path)
                elif found.value is None:
                    # As a failed export leaves it. Disabled people would fall back to a channel's default roles.
                    self._faults.append(_fault(users, path, f"{found.file} is empty; write {{}} in it to list nobody"))
                keys["users"] = found or users
            if (tools := keys.get("tools")) and isinstance(tools.value, str | list):
                entries = list(self._tools(tools, ("tenants", name, "tools")))
                keys["tools"] = Node(entries, tools.file, tools.line)
            if (domains := keys.get("domains")) and isinstance(domains.value, dict):
                for key, domain in domains.value.items():
                    self._include_data_model(domain, ("tenants", name, "domains", key))

    def _include_data_model(self, domain: Node, path: KeyPath) -> None:
        keys = domain.value if isinstance(domain.value, dict) else {}
        model, path, kind = keys.get("model"), (*path, "model"), keys["use"].value if "use" in keys else path[-1]
        if kind == "data" and model and isinstance(model.value, str):
            if found := self._read(model, path, self._sources.folder / self._file_name(model, path)):
                keys["model"] = found
            else:
                self.unresolved.add(path)

    def plain(self, node: Node, path: KeyPath) -> Any:
        value = node.value
        if len(path) > MOST_DEPTH:
            raise UnreadableError(Fault(node.file, node.line, TOO_DEEP))
        if isinstance(value, dict):
            return {key: self.plain(child, (*path, key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self.plain(child, (*path, index)) for index, child in enumerate(value)]
        # A cell of a sheet is somebody's data, and must not be able to read a secret.
        if isinstance(value, str) and "${" in value and not node.file.lower().endswith(SUFFIXES):
            try:
                return self._variables.substitute(value, str(path[-1]))
            except VariableError as error:
                self.unresolved.add(path)
                self._faults.append(_fault(node, path, str(error)))
        return value

    def _tools(self, tools: Node, path: KeyPath) -> Iterator[Node]:
        for entry in tools.value if isinstance(tools.value, list) else [tools]:
            if not isinstance(entry.value, str):
                yield entry
                continue
            name = self._file_name(entry, path)
            files = self._sources.glob(name) if re.search(r"[*?[]", name) else [self._sources.folder / name]
            if not files and not (self._sources.folder / re.split(r"[*?[]", name + "x")[0].rpartition("/")[0]).is_dir():
                self._faults.append(_fault(entry, path, f"the folder of {name} does not exist"))
            for file in files:
                if (found := self._read(entry, path, file)) and found.value is not None:
                    yield from found.value if isinstance(found.value, list) else [found]

    def _file_name(self, node: Node, path: KeyPath) -> str:
        return os.path.expanduser(str(self.plain(node, path)).replace("\0", ""))  # noqa: PTH111

    def _read(self, named_by: Node, path: KeyPath, file: Path, read: _Reader = read_yaml) -> Node | None:
        name = self._sources.name(file)
        try:
            if (data := self._sources.read(file)) is not None:
                return read(data, name, self._faults)
            if path not in self.unresolved:
                self._faults.append(
                    _fault(named_by, path, f"there is no file {name}; paths start at the config's folder")
                )
        except UnreadableError as error:
            self._faults += error.faults
        return None


def _placed(root: Node, problem: Problem) -> Fault:
    return _fault(root.find(problem.path), problem.path, problem.message)


def _fault(node: Node, path: KeyPath, message: str) -> Fault:
    # A slip such as `{token:abc}` makes a secret part of a key, so a key is shown only up to a separator.
    parts = (f"[{part}]" if isinstance(part, int) else "." + re.sub(r"(?s)[\s:=].*", "…", part) for part in path)
    key = "".join(parts).removeprefix(".")
    return Fault(node.file, node.line, f"{key}: {message}" if key else message)


def _report(faults: Iterable[Fault]) -> str:
    lines = [str(fault) for fault in faults]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"… and {len(lines) - _MOST_SHOWN} more"]
    return scrub("\n".join(lines))
