"""The keys of `domains.reports`."""

from typing import Annotated, Literal, Protocol, Self

from pydantic import Field, PrivateAttr, SecretStr, ValidationError, ValidationInfo, computed_field, model_validator

from reachbot import Settings
from reachbot_domains._settings import ConfigPath
from reachbot_domains.orders.settings import OrdersSettings


class _SupportsToken(Protocol):
    async def token(self) -> str: ...


class Smtp(Settings):
    host: Annotated[str, Field(pattern=r"^\S+$")]
    """The mail server."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The default is 587 for `starttls`, 465 for `tls` and 25 for `none`."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """With `starttls`, nothing is sent to a server that does not offer it."""
    sender: Annotated[str, Field(pattern=r"^[^\r\n@]+@[^\s@]+$")]
    """The From address, such as `Reach <bot@example.com>`."""
    username: str | None = None
    """For a server that asks for a login."""
    password: SecretStr | None = None
    """Goes with `username`."""
    credential: Annotated[str | None, Field(exclude_if=lambda name: name is None)] = None
    """In place of `password`: an `oauth2` or `bearer` entry of `credentials`, whose token signs in by XOAUTH2."""
    ca_file: ConfigPath | None = None
    """The certificates to trust, for a server with a private authority."""

    _tokens: _SupportsToken | None = PrivateAttr(None)

    @property
    def tokens(self) -> _SupportsToken | None:
        return self._tokens

    @model_validator(mode="after")
    def _whole_login(self, info: ValidationInfo) -> Self:
        if self.credential is None:
            if (self.username is None) != (self.password is None):
                raise ValueError("give both username and password, or neither")
            return self
        if self.password or not self.username:
            raise ValueError("with credential, give the mailbox as username, and no password")
        if self.security == "none":
            raise ValueError("a token is sent only over starttls or tls")
        self._tokens = (info.context or {}).get("tokens", {}).get(self.credential)
        if self._tokens is None:
            raise ValueError(f"credentials has no oauth2 or bearer entry called {self.credential!r}")
        return self


class ReportsSettings(Settings):
    orders: str = "orders"
    """The name under `domains` of the orders to report on."""
    smtp: Smtp | None = None
    """The server that sends reports by mail."""
    mail_folder: ConfigPath | None = None
    """In place of `smtp`: mail is written here as .eml files, and not sent."""

    _source: OrdersSettings = PrivateAttr()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def source(self) -> OrdersSettings:
        """Dumped with the rest, so that a change of database voids a waiting card."""
        return self._source

    @model_validator(mode="after")
    def _find_orders(self, info: ValidationInfo) -> Self:
        if self.smtp and self.mail_folder:
            raise ValueError("keep either smtp or mail_folder")
        domains = (info.context or {}).get("domains", {})
        written = dict(domains.get(self.orders) or {})
        if self.orders not in domains or written.pop("use", self.orders) != "orders":
            raise ValueError(f"reports read an orders domain, and this tenant has none called {self.orders!r}")
        try:
            source = OrdersSettings.model_validate(written, context=info.context)
        except ValidationError:
            raise ValueError(f"reports read domains.{self.orders}: fix its settings first") from None
        self._source = source.model_copy(update={"writes": False, "reopen": False})
        return self
