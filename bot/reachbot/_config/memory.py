"""The config's keys for long-term memory."""

from reachbot._config.fields import Section


class Memory(Section):
    pass
