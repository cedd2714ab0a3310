"""A conversation with the matcher, kept as a turn keeps it."""

from datetime import UTC, datetime

from reachbot._intent import Matcher
from reachbot._tools.spec import ToolSpec
from reachbot._types.people import Person
from reachbot._types.text import has_chinese
from reachbot._types.working import WorkingMemory

NOW = datetime(2026, 11, 18, 10, tzinfo=UTC)
A, B, C = (f"SO-2025-0000{number}" for number in (7, 8, 9))


def tool(name, action="query", examples=(), required=None, description="", counter_examples=(), **properties):
    return ToolSpec(
        name=name,
        description=description or name,
        action=action,
        parameters={"properties": properties, "required": list(properties) if required is None else required},
        examples=tuple(examples),
        counter_examples=tuple(counter_examples),
        run=None,
        definition=name,
    )


class Chat:
    def __init__(self, matcher, tools):
        self.matcher = matcher
        self.tools = {spec.name: spec for spec in tools}
        self.allowed = set(self.tools)
        self.bound = {}
        self.results = {}
        self.person = Person(id="erin", name="Erin Walsh")
        self.working = WorkingMemory()

    @classmethod
    def about(cls, *tools, recipients=(), embedder=None):
        return cls(Matcher(tools, recipients, threshold=0.7, embedder=embedder), tools)

    def afresh(self):
        return Chat(self.matcher, self.tools.values())

    def say(self, *texts):
        """The decision on the last text."""
        for text in texts:
            before = self.working.model_dump_json()
            decision = self.matcher.decide(
                text,
                self.working,
                allowed=self.allowed,
                person=self.person,
                now=NOW,
                language="zh" if has_chinese(text) else "en",
                bound=lambda name: self.bound.get(name, ()),
            )
            assert self.working.model_dump_json() == before
            self.matcher.hear(self.working, text, self.person)
            self.working.question = decision.question
            for name, params in decision.calls:
                self.matcher.observe(self.working, name, params, self.results.get(name))
            self.working = WorkingMemory.model_validate_json(self.working.model_dump_json())
        return decision

    def calls(self, *texts):
        return list(self.say(*texts).calls)

    def asked(self, *texts):
        """The tool and the argument that the last text is asked about."""
        decision = self.say(*texts)
        assert decision.kind == "ask", decision
        return decision.tool, decision.question.argument

    def writes(self, *texts):
        return [name for name, _ in self.calls(*texts) if self.tools[name].writes]
