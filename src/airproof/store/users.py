"""User accounts: names, roles and password hashes."""

import threading
import unicodedata
from functools import cache
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy import Connection, Engine, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from airproof.errors import ConflictError, InputError, NotFoundError
from airproof.store.tables import credentials, users

Role = Literal["viewer", "reviewer"]

NAME_LENGTHS = range(1, 65)
PASSWORD_LENGTHS = range(10, 257)

_hasher = PasswordHasher()
_hash_semaphore = threading.Semaphore(2)  # A hash needs 64 MB, and signing in is unauthenticated.


class User(NamedTuple):
    name: str
    role: Role


def normalise_user_name(name: str) -> str:
    """Return the stored form of `name`: NFKC, lower case, with single spaces and none at either end."""
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def hash_password(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"a password needs {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters")
    with _hash_semaphore:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


def add_user(connection: Connection, name: str, role: Role, password_hash: str | None = None) -> User:
    """Create an account. With no `password_hash`, it cannot sign in until a one-time link sets a password."""
    name = normalise_user_name(name)
    if len(name) not in NAME_LENGTHS or not name.isprintable():
        raise InputError(f"a user's name needs {NAME_LENGTHS[0]} to {NAME_LENGTHS[-1]} printable characters")
    try:
        connection.execute(insert(users).values(name=name, role=role, password_hash=password_hash))
    except IntegrityError:
        raise ConflictError(f"there is already a user named {name}") from None
    return User(name, role)


def list_users(connection: Connection) -> list[User]:
    return [User(*row) for row in connection.execute(select(users.c.name, users.c.role).order_by(users.c.name))]


def find_user(connection: Connection, name: str) -> User:
    row = connection.execute(
        select(users.c.name, users.c.role).where(users.c.name == normalise_user_name(name))
    ).first()
    if row is None:
        raise NotFoundError(f"there is no user named {name}")
    return User(*row)


def set_role(connection: Connection, user: User, role: Role) -> None:
    connection.execute(update(users).where(users.c.name == user.name).values(role=role))


def set_password(connection: Connection, user: User, password_hash: str) -> None:
    """Store `password_hash`, and delete the user's sessions and one-time links."""
    connection.execute(update(users).where(users.c.name == user.name).values(password_hash=password_hash))
    connection.execute(delete(credentials).where(credentials.c.holder == user.name, credentials.c.kind != "token"))


def remove_user(connection: Connection, user: User) -> None:
    """Delete the account and its credentials. Its reviews are retained."""
    connection.execute(delete(credentials).where(credentials.c.holder == user.name))
    connection.execute(delete(users).where(users.c.name == user.name))


def check_password(engine: Engine, name: str, password: str) -> User | None:
    """Return the user if `password` is correct. The duration does not reveal whether `name` exists."""
    with engine.connect() as connection:
        row = connection.execute(select(users).where(users.c.name == normalise_user_name(name))).first()
    stored_hash = row.password_hash if row else None
    try:
        with _hash_semaphore:
            _hasher.verify(stored_hash or _get_dummy_hash(), unicodedata.normalize("NFKC", password))
    except VerifyMismatchError:
        return None
    return User(row.name, row.role) if row and stored_hash else None


@cache
def _get_dummy_hash() -> str:
    return _hasher.hash("no account has this hash")
