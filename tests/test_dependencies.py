"""pyproject.toml names what the source imports, so that no package is there only by another's choice."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCES = [ROOT / folder for folder in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
SDKS = {"openai", "mcp", "mcp-types", "slack-bolt", "slack-sdk", "lark-oapi", "python-telegram-bot", "redis", "grpcio"}


def declared():
    extras = PYPROJECT["project"]["optional-dependencies"]
    lines = [
        *PYPROJECT["project"]["dependencies"],
        *(line for name in extras.keys() - {"dev"} for line in extras[name]),
    ]
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


def imported():
    for path in (path for folder in SOURCES for path in folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    foreign = set(imported()) - sys.stdlib_module_names - {folder.name for folder in SOURCES}
    # An extra names its package too, as in redis[hiredis].
    names = {name for each in declared().values() for name in map(canonicalize_name, (each.name, *each.extras))}
    providers = packages_distributions()
    assert {
        module for module in foreign if names.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    } == set()


def test_every_sdk_has_an_upper_bound():
    requirements = declared()
    assert {name for name in SDKS if not any(rule.operator == "<" for rule in requirements[name].specifier)} == set()
