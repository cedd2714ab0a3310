"""The config's keys for where people come from."""

from importlib.util import find_spec
from typing import Annotated, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from reachbot._config.fields import ConfigPath, Duration, Many
from reachbot._types.settings import Settings
from reachbot._types.suggest import suggestion_or_list

SourceName: TypeAlias = Literal["scim", "ldap", "feishu", "slack"]
EVERYONE = "*"
SOURCES: tuple[SourceName, ...] = ("scim", "ldap", "feishu", "slack")
SYNC_EVERY = 900.0

_SCIM_FIELDS = "department division organization costCenter employeeNumber title userType externalId userName"
_FIELDS = {
    "scim": _SCIM_FIELDS.split(),
    "feishu": ["department", "employee_no", "employee_type", "job_title", "city", "country", "user_id"],
    "slack": [],
}
# Active Directory lets people write their own "personal information", and most other servers are set up alike.
_OWN_LDAP_FIELDS = """
    assistant c carlicense facsimiletelephonenumber homephone homepostaladdress info ipphone l mobile othermobile
    othertelephone pager personaltitle physicaldeliveryofficename postaladdress postalcode postofficebox st street
    streetaddress telephonenumber url userpassword wwwhomepage
"""


def _require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ValueError(f"this needs a package that is not installed: pip install 'reachbot[{extra}]'")


class Scim(Settings):
    token: Annotated[SecretStr, Field(min_length=1)]
    """The bearer token of `/scim/v2/{tenant}`."""

    @model_validator(mode="after")
    def _installed(self) -> Self:
        _require_extra("scim2_server", "scim")
        return self


class Ldap(Settings):
    url: str
    """`ldaps://host`, or `ldap://host`, on which TLS is started unless the host is this machine."""
    bind_dn: str
    """An account that may read every person and group."""
    password: Annotated[SecretStr, Field(min_length=1)]
    """That account's."""
    base_dn: str
    """People and groups are looked for under it."""
    people: str = "(|(objectClass=inetOrgPerson)(&(objectCategory=person)(objectClass=user)))"
    """The filter that finds people. Whoever it no longer finds has left."""
    ca_file: ConfigPath | None = None
    """The certificate of the company's own authority, in PEM."""
    tls: bool = True
    """False sends the password over `ldap://` in the clear."""
    every: Duration = SYNC_EVERY
    """How often it is read."""

    @field_validator("url")
    @classmethod
    def _is_ldap(cls, url: str) -> str:
        _require_extra("ldap3", "ldap")
        parts = urlsplit(url)
        if parts.scheme not in ("ldap", "ldaps") or not parts.hostname or parts.port == 0 or parts.path.strip("/"):
            raise ValueError("write an address such as ldaps://dc1.example.com")
        return url


class PlatformDirectory(Settings):
    channel: str
    """A key of `channels`."""
    every: Duration = SYNC_EVERY
    """How often it is read. A deactivated account is heard of at once."""


class DirectorySettings(Settings):
    scim: Scim | None = None
    """Okta, Entra ID or another provider sends people here."""
    ldap: Ldap | None = None
    """Read people from LDAP or Active Directory."""
    feishu: PlatformDirectory | None = None
    """Read people from Feishu's contacts."""
    slack: PlatformDirectory | None = None
    """Read people from a Slack workspace."""
    groups: dict[str, Many[str]] = {}
    """For a group or department, its roles. `"*"` is everyone in the directory."""
    attributes: dict[str, str] = {}
    """For a name that rules read as `user.<name>`, the directory's field."""

    @property
    def source(self) -> SourceName | None:
        return next((name for name in SOURCES if getattr(self, name)), None)

    @property
    def platform(self) -> PlatformDirectory | None:
        return self.feishu or self.slack

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(named := [name for name in SOURCES if getattr(self, name)]) > 1:
            raise ValueError(f"people come from one source: keep {' or '.join(named)}")
        return self

    @model_validator(mode="after")
    def _trusted_fields(self) -> Self:
        for theirs in self.attributes.values():
            if self.slack or (self.ldap and theirs.lower() in _OWN_LDAP_FIELDS.split()):
                raise ValueError(f"attributes: people can edit their own {theirs}, so no rule may rest on it")
            known = _FIELDS.get(self.source or "")
            if known and theirs.lower() not in map(str.lower, known):
                advice = suggestion_or_list(theirs, known, "fields")
                raise ValueError(f"attributes: {theirs} is not among the fields that only admins can edit{advice}")
        return self
