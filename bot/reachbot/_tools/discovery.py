"""Finding a domain by name: in `domain_paths` first, then among installed packages."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from pathlib import Path

from reachbot._config.problems import ConfigError, Problem
from reachbot._tools.domain import Domain
from reachbot._types.digest import digest
from reachbot._types.suggest import suggestion


class DomainFinder:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._installed = entry_points(group="reachbot.domains")
        self._local: dict[str, Domain] = {}
        for index, folder in enumerate(folders):
            try:
                self._local.update((domain.name, domain) for domain in _domains_in(folder))
            except ValueError as error:
                raise ConfigError(Problem(("domain_paths", index), str(error))) from None

    def find(self, name: str) -> Domain:
        if name in self._local:
            return self._local[name]
        if name not in self._installed.names:
            known = sorted({*self._local, *self._installed.names})
            raise ValueError(f"no domain is called {name}{suggestion(name, known)} (there are: {', '.join(known)})")
        domain: Domain = self._installed[name].load()
        return domain


def _domains_in(folder: Path) -> Iterator[Domain]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    for path in sorted([*folder.glob("[!_.]*.py"), *folder.glob("[!_.]*/__init__.py")]):
        domain = getattr(_imported(path), "domain", None)
        if not isinstance(domain, Domain):
            raise ValueError(f"{path} does not expose `domain`; start a helper module's name with an underscore")
        yield domain


def _imported(path: Path) -> object:
    """Under a name of its own, so that a domain called `calendar` shadows nothing. Code loads once a process."""
    package = path.parent if path.name == "__init__.py" else path
    parent = f"_reachbot_domains_{digest(package.parent.resolve())[:12]}"
    if parent not in sys.modules:
        spec = importlib.machinery.ModuleSpec(parent, None, is_package=True)
        spec.submodule_search_locations = [str(package.parent.resolve())]
        sys.modules[parent] = importlib.util.module_from_spec(spec)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(f"{parent}.{package.stem}")
    except Exception as error:  # noqa: BLE001 - the admin's own code can raise anything
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if str(package.resolve()) in frame.filename
        ]
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else path
        raise ValueError(f"{place} cannot be imported: {type(error).__name__}: {error}") from None
