"""The public surface as a list of plain facts: `python -m tests.compatibility.surface > surface-N.txt` records it.

A fact that ends in `required` is something that a user's program must supply.
"""

import dataclasses
import inspect
import json
import runpy
from importlib import import_module
from pathlib import Path

import typer

from reachbot._cli import _COMMANDS
from reachbot._web.app import application
from reachbot._web.openapi import document

ROOT = Path(__file__).parents[2]


def surface(without_channels=()):
    config = runpy.run_path(str(ROOT / "docs/generate.py"))["config_schema"]()
    entry = config["$defs"]["ChannelEntry"]
    for each in list(entry["oneOf"]):
        if config["$defs"][each["$ref"].rpartition("/")[2]]["properties"]["type"]["const"] in without_channels:
            entry["oneOf"].remove(each)
    return sorted({*exports(), *commands(), *schema_facts("config ", config, config), *routes()})


def exports():
    for module in map(import_module, ("reachbot", "reachbot.testing")):
        for name in module.__all__:
            path, thing = f"python {module.__name__}.{name}", getattr(module, name)
            yield path
            yield from members(path, thing) if inspect.isclass(thing) else parameters(path, thing)


def members(path, cls):
    own = [each for each in cls.__mro__ if each.__module__.startswith("reachbot")]
    yield from (f"{path} is a {base.__name__}" for base in cls.__mro__[1:] if issubclass(base, Exception))
    if dataclasses.is_dataclass(cls) or any("__init__" in vars(each) for each in own):
        yield from parameters(path, cls.__init__)
    for name in {name for each in own for name in (*vars(each), *vars(each).get("__annotations__", ()))}:
        if not name.startswith(("_", "model_")):
            yield f"{path}.{name}"
            member = inspect.getattr_static(cls, name, None)
            if getattr(member, "__isabstractmethod__", False):
                yield f"{path} / method {name} required"
            if inspect.isfunction(member) or isinstance(member, classmethod):
                yield from parameters(f"{path}.{name}", getattr(cls, name))


def parameters(path, function):
    yield f"{path} is {'async' if inspect.iscoroutinefunction(function) else 'plain'}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"{path} / {each.name}"
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{path} / {each.name} at {place}"
        if each.default is None or isinstance(each.default, str | int | float | tuple):
            yield f"{path} / {each.name} = {each.default!r}"
        elif each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path} / {each.name} required"


def commands():
    def walk(path, command):
        yield path
        for place, parameter in enumerate(command.params):
            positional = parameter.param_type_name == "argument"
            for name in [f"argument {place}"] if positional else [*parameter.opts, *parameter.secondary_opts]:
                yield f"{path} / {name}"
                if parameter.required:
                    yield f"{path} / {name} required"
        for name, inner in getattr(command, "commands", {}).items():
            yield from walk(f"{path} {name}", inner)

    for name, module in _COMMANDS.items():
        own = import_module(f"reachbot._cli.{module}").app
        group = typer.main.get_group(own)
        yield from walk(f"command reach {name}", group if isinstance(own.info.help, str) else group.commands[name])


def routes():
    for route in application(None).router.routes():
        yield f"route {route.method} {route.resource.canonical}"
    api = document()
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                yield f"{route} / {parameter['name']}" + " required" * parameter.get("required", False)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from schema_facts(f"{route} takes ", content.get("schema", {}), api)
            for status, response in operation["responses"].items():
                yield f"{route} answers {status}"
                for content in response.get("content", {}).values():
                    facts = schema_facts(f"{route} answers {status} ", content.get("schema", {}), api)
                    yield from (fact for fact in facts if not fact.endswith(" required"))


def schema_facts(path, schema, root, within=()):
    if not isinstance(schema, dict) or schema.get("$ref") in within:
        return
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        yield from schema_facts(path, target, root, (*within, schema["$ref"]))
    if "default" in schema:
        yield f"{path} = {json.dumps(schema['default'], sort_keys=True)}"
    yield from (f"{path} may be {value!r}" for value in schema.get("enum", ()))
    yield from (f"{path} / {name} required" for name in schema.get("required", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from schema_facts(f"{path}.{name}", inner, root, within)
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ):
        yield from schema_facts(f"{path}.*", inner, root, within)
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        chosen = inner.get("if", {}).get("properties", {})
        label = "".join(f"[{each.get('const')}]" for each in chosen.values())
        yield from schema_facts(path + label, inner.get("then", inner), root, within)


if __name__ == "__main__":
    print("\n".join(surface()))
