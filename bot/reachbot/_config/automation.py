"""The config's keys for schedules and business events."""

from reachbot._config.fields import Section


class Schedule(Section):
    pass


class Event(Section):
    pass
