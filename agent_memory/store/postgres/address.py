"""A store's URL. Nothing that is made of it here shows its password."""

import re
from typing import Any, NamedTuple

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from agent_memory.errors import InvalidInputError

DEFAULT_SCHEMA = "agent_memory"

_SCHEMA = re.compile(r"(?<=[?&])schema=([^&]*)&?")
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}


class Address(NamedTuple):
    parameters: dict[str, Any]
    """For libpq."""
    schema: str

    def __repr__(self) -> str:
        user, host, port, name = (
            self.parameters.get(each, "") for each in ("user", "host", "port", "dbname")
        )
        place = f"{user}{user and '@'}{host}{port and ':'}{port}/{name}"
        return f"postgresql://{place}" + (f"?schema={self.schema}" if self.schema != DEFAULT_SCHEMA else "")


def address_of(url: str) -> Address:
    schema = found[1] if (found := _SCHEMA.search(url)) else DEFAULT_SCHEMA
    if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", schema):
        raise InvalidInputError(
            "the URL's schema must be up to 63 lower-case letters, digits and underscores"
        )
    try:
        given = conninfo_to_dict(_SCHEMA.sub("", url).rstrip("?&"))
    except (ProgrammingError, UnicodeError):  # Its message would quote the URL.
        given = None
    # A password with a bare @ or / spills into these, which errors do show.
    if (
        given is None
        or "\0" in url
        or "@" in f"{given.get('host')}{given.get('dbname')}"
        or not re.fullmatch("[0-9,]*", str(given.get("port", "")))
    ):
        raise InvalidInputError(
            "the URL must be like postgresql://user:password@host:5432/database, with libpq's parameters."
            " Percent-encode any @, /, % or space in the password."
        )
    return Address(
        {"application_name": "agent-memory", **_DEFAULTS, **given, "client_encoding": "UTF8"}, schema
    )
