"""Sessions, API tokens and one-time links. Only a digest of each secret is stored."""

import hashlib
import secrets
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, or_, select

from airproof.errors import ConflictError, InputError, NotFoundError
from airproof.schemas.airtime import DAY, HOUR, AirTime
from airproof.store.tables import credentials, users
from airproof.store.users import User

CredentialKind = Literal["session", "token", "link"]

LIFETIMES: dict[CredentialKind, int] = {"session": 12 * HOUR, "link": DAY}
LABEL_LENGTHS = range(1, 65)


class ApiToken(NamedTuple):
    holder: str
    label: str
    issued_at: AirTime


def issue_credential(
    connection: Connection, kind: CredentialKind, holder: str | None, now: AirTime, label: str = ""
) -> str:
    """Create and return a secret.

    A link replaces the holder's previous link; with no `holder`, it creates the first account.
    """
    connection.execute(delete(credentials).where(credentials.c.expires_at <= now))
    if kind == "link":
        connection.execute(delete(credentials).where(credentials.c.kind == kind, credentials.c.holder == holder))
    secret = ("airproof_" if kind == "token" else "") + secrets.token_urlsafe(32)
    expires_at = now + LIFETIMES[kind] if kind in LIFETIMES else None
    connection.execute(
        insert(credentials).values(
            digest=_hash_secret(secret), kind=kind, holder=holder, label=label, issued_at=now, expires_at=expires_at
        )
    )
    return secret


def issue_token(connection: Connection, user: User, label: str, now: AirTime) -> str:
    label = label.strip()
    if len(label) not in LABEL_LENGTHS or not label.isprintable():
        raise InputError(f"a token's label needs {LABEL_LENGTHS[0]} to {LABEL_LENGTHS[-1]} printable characters")
    if any(token.label == label for token in list_tokens(connection, user)):
        raise ConflictError(f"{user.name} already has a token labelled {label}")
    return issue_credential(connection, "token", user.name, now, label)


def find_holder(connection: Connection, kind: CredentialKind, secret: str, now: AirTime) -> User | None:
    joined = credentials.join(users, users.c.name == credentials.c.holder)
    query = select(users.c.name, users.c.role).select_from(joined).where(_match_valid_secret(kind, secret, now))
    row = connection.execute(query).first()
    return User(*row) if row else None


def is_valid(connection: Connection, kind: CredentialKind, secret: str, now: AirTime) -> bool:
    return connection.scalar(select(credentials.c.kind).where(_match_valid_secret(kind, secret, now))) is not None


def consume_credential(connection: Connection, kind: CredentialKind, secret: str, now: AirTime) -> bool:
    """Delete a secret, and return True if it was valid. Of concurrent callers, only one gets True."""
    return connection.execute(delete(credentials).where(_match_valid_secret(kind, secret, now))).rowcount == 1


def list_tokens(connection: Connection, user: User) -> list[ApiToken]:
    query = select(credentials.c.holder, credentials.c.label, credentials.c.issued_at).where(_match_user_tokens(user))
    return [ApiToken(*row) for row in connection.execute(query.order_by(credentials.c.issued_at))]


def revoke_token(connection: Connection, user: User, label: str) -> None:
    if not connection.execute(
        delete(credentials).where(_match_user_tokens(user), credentials.c.label == label)
    ).rowcount:
        raise NotFoundError(f"{user.name} has no token labelled {label}")


def _match_user_tokens(user: User) -> ColumnElement[bool]:
    return and_(credentials.c.kind == "token", credentials.c.holder == user.name)


def _match_valid_secret(kind: CredentialKind, secret: str, now: AirTime) -> ColumnElement[bool]:
    unexpired = or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > now)
    return and_(credentials.c.digest == _hash_secret(secret), credentials.c.kind == kind, unexpired)


def _hash_secret(secret: str) -> str:
    # The secrets are 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()
