"""The config's keys for alerts."""

from reachbot._config.fields import Section


class Alerts(Section):
    pass
