"""The enterprise extension, as providers fill it in."""

from typing import Annotated

import scim2_models
from pydantic import Field
from scim2_models import URN, Reference, Required

from reachbot._web.scim.dialects import ENTERPRISE


class Manager(scim2_models.Manager):
    ref: Annotated[Reference["User"] | None, Required.false] = Field(  # type: ignore[name-defined]  # noqa: F821
        None, serialization_alias="$ref", validation_alias="$ref"
    )
    """The URI of the manager. Neither Okta nor Entra ID sends it."""


class EnterpriseUser(scim2_models.EnterpriseUser):
    __schema__ = URN(ENTERPRISE)

    manager: Manager | None = None
    """The user's manager."""
