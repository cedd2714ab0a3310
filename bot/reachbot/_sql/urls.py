"""Database URLs as admins write them."""

from importlib.util import find_spec

import sqlalchemy as sa

# The extra, and each driver's name in a URL and as a module. The extra installs the first.
_POSTGRES = ("postgres", {"psycopg": "psycopg", "psycopg2": "psycopg2"})
_MYSQL = ("mysql", {"pymysql": "pymysql", "mysqldb": "MySQLdb"})
_DRIVERS = {"postgresql": _POSTGRES, "mysql": _MYSQL, "mariadb": _MYSQL}


def parse_url(written: str) -> sa.URL:
    """Raises `ValueError`, which never quotes the URL."""
    try:
        url = sa.make_url(written.strip())
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or (url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:")):
        raise ValueError("write a URL such as sqlite:///shop.db, postgresql://user:password@host/db or mysql://…")
    if "@" in f"{url.host}{url.database}" and url.password:
        raise ValueError("write an @ in the password as %40")
    backend, plus, driver = url.drivername.partition("+")
    return url.set(drivername=f"postgresql{plus}{driver}") if backend == "postgres" else url


def with_driver(url: sa.URL) -> sa.URL:
    """Names the installed driver where the URL names none. Raises `ValueError` if an extra is missing."""
    backend, _, named = url.drivername.partition("+")
    if backend not in _DRIVERS:
        return url
    extra, drivers = _DRIVERS[backend]
    if named and named != next(iter(drivers)):
        return url
    for driver in [named] if named else drivers:
        if find_spec(drivers[driver]):
            return url.set(drivername=f"{backend}+{driver}")
    raise ValueError(f"this needs the {extra} extra: in the checkout, run pip install '.[{extra}]'")
