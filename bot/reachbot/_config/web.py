"""The config's keys for the web chat and signing in."""

from reachbot._config.fields import Section


class WebSettings(Section):
    pass
