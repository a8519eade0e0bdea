"""User accounts, their sessions, API tokens and one-time links."""

from collections.abc import Callable

from sqlalchemy import Connection, Engine

from airproof.errors import AirproofError
from airproof.schemas.airtime import AirTime, get_current_time
from airproof.services.sign_in_throttle import SignInThrottle
from airproof.store import credentials, users
from airproof.store.credentials import ApiToken, CredentialKind
from airproof.store.users import Role, User


class ExpiredLinkError(AirproofError):
    """A one-time link has been used, has expired, or never existed."""

    def __init__(self) -> None:
        super().__init__("that link has been used or has expired. Ask for a new one: airproof users link NAME")


class UserService:
    """Each method is one transaction. `base_url` is the URL at which users reach the desk."""

    def __init__(self, engine: Engine, clock: Callable[[], AirTime] = get_current_time) -> None:
        self._engine, self._clock = engine, clock
        self._throttle = SignInThrottle(clock)

    def add_user(self, name: str, role: Role, password: str | None = None) -> User:
        """Add a user. Without `password`, they cannot sign in until they use a link from `create_link`."""
        password_hash = None if password is None else users.hash_password(password)
        with self._engine.begin() as connection:
            return users.add_user(connection, name, role, password_hash)

    def list_users(self) -> list[User]:
        with self._engine.connect() as connection:
            return users.list_users(connection)

    def set_role(self, name: str, role: Role) -> None:
        with self._engine.begin() as connection:
            users.set_role(connection, users.find_user(connection, name), role)

    def remove_user(self, name: str) -> None:
        """Remove a user with their sessions and tokens. Their reviews are kept."""
        with self._engine.begin() as connection:
            users.remove_user(connection, users.find_user(connection, name))

    def create_token(self, name: str, label: str) -> str:
        """Return a new API token for the user `name`. Only its digest is stored."""
        with self._engine.begin() as connection:
            return credentials.issue_token(connection, users.find_user(connection, name), label, self._clock())

    def list_tokens(self, user: User) -> list[ApiToken]:
        with self._engine.connect() as connection:
            return credentials.list_tokens(connection, user)

    def revoke_token(self, name: str, label: str) -> None:
        with self._engine.begin() as connection:
            credentials.revoke_token(connection, users.find_user(connection, name), label)

    def create_link(self, name: str | None, base_url: str) -> str:
        """Return a one-time URL that sets the password of `name` or, if `name` is None, creates the first account."""
        with self._engine.begin() as connection:
            holder = None if name is None else users.find_user(connection, name).name
            secret = credentials.issue_credential(connection, "link", holder, self._clock())
            return f"{base_url.rstrip('/')}/welcome/{secret}"

    def get_link_holder(self, secret: str) -> User | None:
        """Return the user of a one-time link, or None for the first account's link. Raise `ExpiredLinkError`."""
        with self._engine.connect() as connection:
            if holder := credentials.find_holder(connection, "link", secret, self._clock()):
                return holder
            if credentials.is_valid(connection, "link", secret, self._clock()) and not users.list_users(connection):
                return None
        raise ExpiredLinkError

    def redeem_link(self, secret: str, name: str, password: str) -> str:
        """Set `password` through a one-time link, and return a session secret. Only the first account uses `name`."""
        holder, password_hash = self.get_link_holder(secret), users.hash_password(password)
        with self._engine.begin() as connection:
            if not credentials.consume_credential(connection, "link", secret, self._clock()):
                raise ExpiredLinkError
            return self._set_password(connection, holder or users.add_user(connection, name, "reviewer"), password_hash)

    def change_password(self, user: User, password: str) -> str:
        """Set `password`, end every session of `user`, and return the secret of a new session."""
        password_hash = users.hash_password(password)
        with self._engine.begin() as connection:
            return self._set_password(connection, user, password_hash)

    def verify_password(self, name: str, password: str, client_address: str) -> User | None:
        """Return the user if `password` is theirs. Raise `TooManyAttemptsError` after repeated failures."""
        account_name = users.normalise_user_name(name)
        self._throttle.record_attempt(account_name, client_address)
        if user := users.check_password(self._engine, name, password):
            self._throttle.clear_attempts(account_name, client_address)
        return user

    def start_session(self, user: User) -> str:
        """Return the secret of a new session."""
        with self._engine.begin() as connection:
            return credentials.issue_credential(connection, "session", user.name, self._clock())

    def end_session(self, secret: str) -> None:
        with self._engine.begin() as connection:
            credentials.consume_credential(connection, "session", secret, self._clock())

    def authenticate_secret(self, kind: CredentialKind, secret: str | None) -> User | None:
        """Return the user of a valid session or token, else None."""
        if not secret:
            return None
        with self._engine.connect() as connection:
            return credentials.find_holder(connection, kind, secret, self._clock())

    def _set_password(self, connection: Connection, user: User, password_hash: str) -> str:
        users.set_password(connection, user, password_hash)
        return credentials.issue_credential(connection, "session", user.name, self._clock())
