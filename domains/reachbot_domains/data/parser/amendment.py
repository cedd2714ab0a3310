"""Changes the previous query by a few words: "just Germany", "by product", "and last year?", "only the top 3"."""

from dataclasses import replace
from typing import Any

from reachbot_domains.data.model import DataEntity, Measure
from reachbot_domains.data.parser.follow_ups import asks_whose, refers_back
from reachbot_domains.data.parser.measures import summed
from reachbot_domains.data.parser.reading import SOME, Ranking, Reading
from reachbot_domains.data.parser.sentence import Clause, Sentence, UnusedWordsError, grain_of, subject_of, use
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import is_personal
from reachbot_domains.data.query import USUAL_FIELDS
from reachbot_domains.data.routes import time_of

_ORDERINGS = ("<", "<=", ">", ">=")
_OF_AGGREGATES = ("measures", "by", "grain", "compare", "share", "part")


class Amendment:
    def __init__(self, sentence: Sentence, reading: Reading, previous: dict[str, Any]) -> None:
        self._sentence = sentence
        self._reading = reading
        self._names = sentence.vocabulary.names
        self._previous = previous
        self._now = {**previous}
        self._adds = (sentence.says("also") or "including" in sentence.tokens[0].lead) and not sentence.says("instead")

    def arguments(self) -> dict[str, Any]:
        sentence, reading, now = self._sentence, self._reading, self._now
        self._change_nouns()
        self._change_measures()
        self._change_groups()
        for clause in sentence.clauses:
            self._change_filter(clause)
        self._change_dates()
        self._change_order()
        if reading.share:
            self._as_aggregate()
            if reading.share.has("rate") and not (sentence.clauses and self._names.measure(now["measures"][0]).counts):
                raise UnusedWordsError(reading.share)
            states = [each for each in sentence.clauses if each.written() in now.get("where", ())]
            if states:
                now["part"] = [each.written() for each in states]
                now["where"] = [each for each in now["where"] if each not in now["part"]]
            else:
                now["share"] = True
        now |= {name: value for name, value in {"mine": reading.mine, "without": reading.without}.items() if value}
        if not (sentence.clauses or reading.when.period or reading.ranking) and any(
            "all" in each.lead | each.trail for each in sentence.tokens
        ):
            now.pop("limit", None)
        now = {name: value for name, value in now.items() if value}
        if now == self._previous and not (sentence.clauses or reading.when.period or reading.groups or reading.grain):
            raise UnusedWordsError(*sentence.tokens)
        return now

    def _subject(self) -> DataEntity:
        return subject_of(self._names, self._now)

    def _require_whole(self) -> None:
        """The rows that a limit picked cannot be asked about further, as another query would pick others."""
        if self._now.get("limit") and refers_back(self._sentence):
            raise UnusedWordsError(*(each for each in self._sentence.tokens if each.has("those")))

    def _pin_thresholds(self) -> None:
        """ "Over 500" was said of each row of the list, and stays so when something else is asked about."""
        per = {"per": self._subject().name}
        self._now["where"] = [per | each if self._is_measure(each) else each for each in self._now.get("where", ())]

    def _as_aggregate(self) -> None:
        now = self._now
        if "entity" in now:
            self._require_whole()
            self._pin_thresholds()
            now["measures"] = [self._subject().count.full_name]
            for name in ("entity", "fields", "sort", "limit"):
                now.pop(name, None)

    def _as_list(self, entity: DataEntity) -> None:
        self._require_whole()
        for name in (*_OF_AGGREGATES, "fields", "sort", "limit"):
            self._now.pop(name, None)
        self._now["entity"] = entity.name

    def _wants_rows(self) -> bool:
        reading = self._reading
        figures = (
            reading.groups,
            reading.grain,
            reading.ranking,
            reading.measures,
            reading.share,
            reading.when.compare,
        )
        return self._sentence.says("list", "which", "which_several", "who") and not any(figures)

    def _change_nouns(self) -> None:
        sentence, reading, now = self._sentence, self._reading, self._now
        is_plain = not now.keys() & {"by", "grain"} or (
            sentence.says("list") and refers_back(sentence) and not any(map(self._is_measure, now.get("where", ())))
        )
        is_one_count = now.get("measures") == [self._subject().count.full_name] and is_plain
        changes_more = sentence.clauses or reading.when.period or reading.nouns
        if is_one_count and self._wants_rows() and (refers_back(sentence) or not changes_more):
            self._as_list(self._subject())  # "List them"
        for noun in map(use, reading.nouns):
            if grain := grain_of(noun):
                reading.grain = grain
            elif self._lift_filters(noun) or (
                noun.entities and (noun.filtered or sentence.entity_of(noun).name in now.get("by", ()))
            ):
                continue
            elif "entity" in now:
                self._change_list(noun)
            else:
                self._change_aggregate(noun)

    def _lift_filters(self, noun: QuestionToken) -> bool:
        """ "All countries" undoes "just Germany". Whether there was such a filter."""
        if "all" not in noun.lead:
            return False
        reference, earlier = self._sentence.group_of(noun), self._now.get("where", [])
        name = (reference if reference.item else reference.at(reference.entity.label)).name
        self._now["where"] = [each for each in earlier if each["field"] != name]
        return len(self._now["where"]) < len(earlier)

    def _change_list(self, noun: QuestionToken) -> None:
        sentence, now, reference = self._sentence, self._now, self._sentence.group_of(noun)
        if reference.entity is self._subject() and not reference.item:
            return
        if reference.item or ("with" in noun.lead and reference.root in self._subject().ancestors):
            now["fields"] = [*now.get("fields", [now["entity"] if reference.item else USUAL_FIELDS]), reference.name]
        elif not (refers_back(sentence) or asks_whose(sentence)) and (now.get("where") or now.get("without")):
            raise UnusedWordsError(noun)  # Its filters were about something else.
        elif reference.entity not in self._subject().ancestors and any(map(self._is_measure, now.get("where", ()))):
            raise UnusedWordsError(noun)  # The sum would be of each product's share of an order.
        else:
            self._pin_thresholds()
            self._as_list(reference.entity)

    def _change_aggregate(self, noun: QuestionToken) -> None:
        sentence, reading, now = self._sentence, self._reading, self._now
        is_counted = not now.get("by") or noun.names(sentence.vocabulary.activity)
        if noun.typed("number"):
            reading.measures.append(summed(sentence, noun))
        elif noun.entities and is_counted and not reading.ranking:
            if self._wants_rows():
                self._as_list(sentence.entity_of(noun).entity)
            elif not reading.measures:
                reading.measures.append(sentence.entity_of(noun).entity.count)
        elif noun.fields and now.get("by") and ("with" in noun.lead or self._describes_a_group(noun)):
            now["by"] = [*now["by"], sentence.field_of(noun).name]
        else:
            reading.groups.append(sentence.group_of(noun))

    def _describes_a_group(self, noun: QuestionToken) -> bool:
        """Nobody groups by a phone number, so it goes beside the customer."""
        return any(is_personal(each) and each.entity.name in self._now["by"] for each in noun.fields)

    def _change_measures(self) -> None:
        sentence, reading, now = self._sentence, self._reading, self._now
        measures: list[Measure] = [*reading.measures]
        for token in sentence.open():
            token.used = token.used or bool(token.measures)
        default = sentence.vocabulary.default
        if not measures and sentence.cued("count") and "entity" in now:
            self._as_aggregate()
        elif not measures and default and sentence.cued("how_much", "sum") and not sentence.cued("count"):
            is_summed = "measures" in now and self._names.measure(now["measures"][0]).function == "sum"
            if not is_summed:
                measures = [default]
            elif not (
                sentence.clauses
                or reading.when.period
                or reading.groups
                or reading.grain
                or reading.share
                or reading.ranking
            ):
                self._require_whole()
                for name in ("by", "grain", "sort", "limit", "share"):
                    now.pop(name, None)
        if not measures:
            return
        names = [each.full_name for each in measures]
        if "entity" in now and (
            self._adds
            or reading.ranking
            or sentence.tokens[0].has("by")
            or any("with" in each.lead for each in sentence.tokens)
        ):
            now["fields"] = list(dict.fromkeys([*now.get("fields", [USUAL_FIELDS]), *names]))
            if sentence.tokens[0].has("by") and now.get("sort"):
                now["sort"] = "-" * now["sort"].startswith("-") + names[0]
            return
        self._as_aggregate()
        if self._adds or (
            refers_back(sentence) and now.get("limit") and not sentence.says("instead", "by", "sort", "rank")
        ):
            now["sort"] = now.get("sort") or (f"-{now['measures'][0]}" if now.get("limit") else None)
            now["measures"] = list(dict.fromkeys([*now["measures"], *names]))
            return
        if (now.get("sort") or "").lstrip("-") in now["measures"]:
            now["sort"] = "-" * now["sort"].startswith("-") + names[0]
        now["measures"] = names

    def _change_groups(self) -> None:
        reading, now = self._reading, self._now
        if not (reading.groups or reading.grain):
            return
        self._as_aggregate()
        groups = [each.name for each in reading.groups]
        if self._adds or (
            reading.grain and now.get("by") and self._sentence.says("split") and not self._sentence.says("instead")
        ):
            if now.get("limit"):
                raise UnusedWordsError(*self._sentence.tokens)
            now["by"], now["grain"] = (
                list(dict.fromkeys([*now.get("by", ()), *groups])),
                reading.grain or now.get("grain"),
            )
            return
        if (now.get("sort") or "").lstrip("-") not in now["measures"] or (reading.grain and not now.get("grain")):
            now["sort"] = now["limit"] = None
        now["by"], now["grain"] = groups, reading.grain
        # A threshold on the old groups says nothing of the new.
        now["where"] = [each for each in now.get("where", ()) if "per" in each or not self._is_measure(each)]

    def _is_measure(self, written: dict[str, Any]) -> bool:
        return self._names.reference(written["field"]).measure is not None

    def _change_filter(self, clause: Clause) -> None:
        now, written = self._now, clause.written()
        tested = [each for each in now.get("where", ()) if each["op"] in _ORDERINGS]
        is_bare = clause.op in _ORDERINGS and not any(each.is_term for each in self._sentence.tokens)
        if is_bare and (tested or now.get("by") or now.get("grain")):  # "Over 1000" goes by what was asked before.
            earlier = tested[0] if tested else {"field": now["measures"][0]}
            written = earlier | {"op": clause.op, "value": clause.value}
        elif clause.per and clause.per.name in (now.get("entity"), *now.get("by", ())):
            written = replace(clause, per=None).written()
        undone = [each for each in now.get("where", ()) if each == written | {"op": "!="}]
        if undone and self._adds and clause.op == "=":  # "Include Germany", after it was left out.
            now["where"] = [each for each in now["where"] if each not in undone]
            return
        name = "part" if any(each["field"] == written["field"] for each in now.get("part", ())) else "where"
        earlier_filters = self._previous.get(name, ())
        kept = []
        for each in now.get(name, ()):
            excludes_more = written["op"] in ("!=", "not_in") and not isinstance(clause.value, bool)
            if each["field"] != written["field"] or each not in earlier_filters or excludes_more:
                kept.append(each)
            elif self._adds and {each["op"], written["op"]} <= {"=", "in"}:
                written |= {"op": "in", "value": _as_list(each["value"]) + _as_list(written["value"])}
        now[name] = [*kept, written]

    def _change_dates(self) -> None:
        when, now, without = self._reading.when, self._now, self._now.get("without")
        dated = [
            each
            for each in now.get("where", ())
            if (field := self._names.reference(each["field"]).field) and field.type == "time" and "value" in each
        ]
        if when.compare:
            self._as_aggregate()
            now["period"], now["compare"] = when.period, when.compare
        elif when.period and "period" not in now and without and ("period" in without or not time_of(self._subject())):
            now["without"] = now["without"] | {"period": when.period}
        elif when.period and "period" not in now and dated:
            now["where"] = [
                each | {"op": "=", "value": when.period} if each is dated[0] else each for each in now["where"]
            ]
        elif when.period:
            now["period"] = when.period
        elif self._sentence.says("all_time"):
            now["period"] = now["compare"] = None

    def _change_order(self) -> None:
        sentence, reading, now, ranking = self._sentence, self._reading, self._now, self._reading.ranking
        if (
            reading.limit
            and not ranking
            and not sentence.says("only", "list")
            and self._change_threshold(reading.limit)
        ):
            return
        now["limit"] = reading.limit or now.get("limit")
        if not ranking or (ranking.cue.has("earliest") and reading.limit):  # "The first 3" keeps the order.
            return
        if "measures" in now and not (now.get("by") or now.get("grain")):
            raise UnusedWordsError(ranking.cue)
        sort = self._criterion(ranking)
        # "The top 3" of the cheapest are still the cheapest.
        if not (ranking.cue.has("top") and reading.limit and "entity" in now and sort == now.get("sort")):
            now["sort"] = "-" * ranking.descending + sort
        if "entity" in now and sort not in now.get("fields", ()):
            now["fields"] = [*now.get("fields", [USUAL_FIELDS]), sort]
        if ranking.picks and not now["limit"]:
            now["limit"] = SOME if any(each.plural for each in sentence.tokens) else 1

    def _change_threshold(self, number: int) -> bool:
        """ "Make that 1000" replaces the one number that the previous question had."""
        now = self._now
        tested = [each for each in now.get("where", ()) if each["op"] in _ORDERINGS]
        if len(tested) + bool(now.get("limit")) > 1:
            raise UnusedWordsError(*self._sentence.tokens)
        now["where"] = [each | {"value": number} if each in tested else each for each in now.get("where", ())]
        return bool(tested)

    def _criterion(self, ranking: Ranking) -> str:
        sentence, now = self._sentence, self._now
        earlier: str = (now.get("sort") or "").lstrip("-")
        if ranking.by:
            by = use(ranking.by)
            groups = [self._names.reference(each) for each in now.get("by", ())]
            if named := [each for each in groups if not each.item and each.entity.label in by.fields]:
                return named[0].name
            return by.measures[0].full_name if by.measures else sentence.field_of(by).name
        if ranking.cue.has("busy", "common") and not (
            "measures" in now and self._names.measure(now["measures"][0]).counts
        ):
            raise UnusedWordsError(ranking.cue)
        if ranking.cue.has("latest", "earliest"):
            if "entity" not in now or not (time := time_of(self._subject())):
                raise UnusedWordsError(ranking.cue)
            return time.name
        if ranking.cue.has("dearest", "cheapest") and (price := sentence.vocabulary.price_of(self._subject())):
            return price.full_name
        if "measures" in now:
            return earlier if earlier in (*now["measures"], "share", "change") else str(now["measures"][0])
        return earlier if self._is_amount(earlier) else sentence.default_measure().full_name

    def _is_amount(self, name: str) -> bool:
        if not name:
            return False
        reference = self._names.reference(name)
        return bool(reference.measure or (reference.field and reference.field.type == "number"))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
