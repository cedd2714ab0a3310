"""Builds the model from its settings, and finds what is wrong with it without a database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from reachbot._types.data_sources import SettingsError, SettingsFinding
from reachbot._types.suggest import suggestion_or_list
from reachbot_domains.data.errors import AmbiguousPathError, QueryError
from reachbot_domains.data.model import DataEntity, DataField, DataModel, Link, Measure, Predicate, Reference
from reachbot_domains.data.names import Names
from reachbot_domains.data.routes import LinkRoutes, path_name, time_of
from reachbot_domains.data.settings import FUNCTIONS, DataModelSettings, EntitySettings, MeasureSettings

_MOST_WARNINGS = 20


def key_path(entity: DataEntity, *keys: str) -> tuple[str, ...]:
    return ("model", "entities", entity.name, *keys)


class ModelBuilder:
    def __init__(self, settings: DataModelSettings) -> None:
        self._settings = settings
        self._model = DataModel({name: _entity(name, written) for name, written in settings.entities.items()})
        self._names = Names(self._model)
        self._findings: list[SettingsFinding] = []

    def build(self) -> DataModel:
        """Raises `SettingsError`."""
        for step in (self._add_links, self._add_measures, self._add_ratios, self._add_references):
            for name, written in self._settings.entities.items():
                step(self._model.entities[name], written)
            if self._findings:
                raise SettingsError(*self._findings)
        if self._settings.default_measure:
            with self._at(("model", "default_measure")):
                self._model.default_measure = self._names.measure(self._settings.default_measure)
        if self._findings:
            raise SettingsError(*self._findings)
        return self._model

    @contextmanager
    def _at(self, path: tuple[str, ...]) -> Iterator[None]:
        try:
            yield
        except (QueryError, ValueError) as error:
            self._findings.append(SettingsFinding(path, str(error)))

    def _add_links(self, entity: DataEntity, written: EntitySettings) -> None:
        for name, link in written.links.items():
            with self._at(key_path(entity, "links", name)):
                if not (target := self._model.entities.get(link.to)):
                    hint = suggestion_or_list(link.to, self._model.entities, "entities")
                    raise ValueError(f"there is no entity {link.to}{hint}")
                if len(link.by) != len(target.key):
                    raise ValueError(f"by needs a column for each of the {len(target.key)} in the key of {link.to}")
                by = tuple(_column(entity, column) for column in link.by)
                entity.links[name] = Link(name=name, source=entity, target=target, by=by, words=link.words)

    def _add_measures(self, entity: DataEntity, written: EntitySettings) -> None:
        for name, measure in written.measures.items():
            with self._at(key_path(entity, "measures", name)):
                if not measure.ratio:
                    entity.measures[name] = self._measure(entity, name, measure)

    def _add_ratios(self, entity: DataEntity, written: EntitySettings) -> None:
        for name in written.measures:
            with self._at(key_path(entity, "measures", name)):
                self._add_ratio(entity, name, ())

    def _add_ratio(self, entity: DataEntity, name: str, waiting: tuple[str, ...]) -> None:
        written = self._settings.entities[entity.name].measures.get(name)
        if not (written and written.ratio) or name in entity.measures:
            return
        if (full_name := f"{entity.name}.{name}") in waiting:
            raise ValueError(f"{full_name} is a ratio of itself")
        names = [part if "." in part else f"{entity.name}.{part}" for part in written.ratio]
        for owner, _, part in (each.partition(".") for each in names):
            if owner in self._model.entities:
                self._add_ratio(self._model.entities[owner], part, (*waiting, full_name))
        ratio = self._measure(entity, name, written)
        above, below = (_narrowed(self._names.measure(each), ratio.where) for each in names)
        currency = ratio.currency or ("" if below.currency else above.currency)
        entity.measures[name] = replace(ratio, parts=(above, below), where=(), currency=currency)

    def _measure(self, entity: DataEntity, name: str, written: MeasureSettings) -> Measure:
        function = next((each for each in FUNCTIONS if getattr(written, each)), "count")
        of = None
        if function not in ("count", "ratio"):
            of = Reference(entity, (), DataField(entity=entity, name=name, sql=getattr(written, function)))
        if isinstance(written.where, str):
            test = DataField(entity=entity, name=name, sql=written.where, type="boolean", typed=True)
            where = [Predicate(Reference(entity, (), test), "=", (True,))]
        else:
            filters = [
                each.model_copy(update={"field": self._full(entity, each.field)}) for each in written.where or ()
            ]
            where = [self._names.predicate(each) for each in filters]
            if any(each.reference.measure for each in where):
                raise ValueError("where takes fields, not measures")
        return Measure(
            entity=entity,
            name=name,
            full_name=f"{entity.name}.{name}",
            function=function,
            of=of,
            where=tuple(where),
            currency=written.currency,
            words=written.words,
        )

    def _add_references(self, entity: DataEntity, written: EntitySettings) -> None:
        if written.label:
            with self._at(key_path(entity, "label")):
                if written.label not in entity.fields:
                    hint = suggestion_or_list(written.label, entity.fields, "fields")
                    raise ValueError(f"label names one of fields, and there is no {written.label}{hint}")
                entity.label = entity.fields[written.label]
        if written.time:
            with self._at(key_path(entity, "time")):
                time = self._own(entity, written.time)
                if not time.field or (time.field.typed and time.field.type != "time"):
                    raise ValueError(f"{written.time} is no field of the type time")
                entity.time, time.field.type, time.field.typed = time, "time", True
        for name, fact in written.mine.items():
            with self._at(key_path(entity, "mine", name)):
                entity.mine = (*entity.mine, (self._own(entity, name), fact))

    def _own(self, entity: DataEntity, name: str) -> Reference:
        """A field or link of the entity or of a parent, with the whole path to it."""
        reference = self._names.reference(self._full(entity, name))
        if reference.measure or (path := LinkRoutes(self._model).up(entity, reference)) is None:
            raise ValueError(f"{name} is no field or link of {entity.name} or its parents")
        return Reference(entity, path, reference.item)

    def _full(self, entity: DataEntity, name: str) -> str:
        first = name.partition(".")[0]
        is_full = "." in name and first in self._model.entities and first not in entity.links
        return name if is_full else f"{entity.name}.{name}"


def _entity(name: str, written: EntitySettings) -> DataEntity:
    schema, _, table = (written.table or name).rpartition(".")
    entity = DataEntity(name=name, table=table, schema=schema or None, words=written.words)
    for key, field in written.fields.items():
        entity.fields[key] = DataField(
            entity=entity,
            name=key,
            column=None if field.sql else field.column or key,
            sql=field.sql,
            type=field.type or "text",
            typed=field.type is not None,
            currency=field.currency,
            words=field.words,
            values=field.values,
        )
    entity.key = tuple(_column(entity, column) for column in written.key)
    entity.measures["count"] = Measure(entity=entity, name="count", full_name=f"{name}.count", function="count")
    return entity


def _column(entity: DataEntity, column: str) -> DataField:
    return DataField(entity=entity, name=re.sub(r"\W", "_", column), column=column)


def _narrowed(measure: Measure, where: tuple[Predicate, ...]) -> Measure:
    if not where:
        return measure
    if measure.parts:
        return replace(measure, parts=tuple(_narrowed(part, where) for part in measure.parts))
    return replace(measure, where=measure.where + where)


def ambiguous_paths(model: DataModel) -> list[SettingsFinding]:
    """A period that could apply to two fields is an error. Two paths to an entity only make queries name the link."""
    errors, warnings = [], []
    for entity in model.entities.values():
        try:
            time_of(entity)
        except AmbiguousPathError as error:
            message = f"the path to its time is ambiguous: add time, with one of {', '.join(error.paths)}"
            errors.append(SettingsFinding(key_path(entity), message))
        for target, paths in entity.ancestors.items():
            if len({path[0] for path in paths if path}) > 1 and len({path[-1] for path in paths}) > 1:
                names = " or ".join(path_name(path) for path in paths[:4])
                message = f"the path to {target.name} is ambiguous, so a question must say which it means: {names}"
                warnings.append(SettingsFinding(key_path(entity, "links", paths[1][0].name), message, is_error=False))
    return errors + warnings[:_MOST_WARNINGS]
