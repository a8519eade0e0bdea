"""The `airproof users` commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import write_rows

if TYPE_CHECKING:
    from airproof.services.users import UserService

app = Typer(help="Add and remove the desk's users and their API tokens.", no_args_is_help=True)

_UserName = Annotated[str, Argument(metavar="NAME", show_default=False)]
_Role = Literal["viewer", "reviewer"]
_TokenLabel = Annotated[str, Option("--label", help="What the token is for.")]
_BaseUrl = Annotated[str, Option("--url", help="Where people reach the desk.")]
_DEFAULT_BASE_URL = "http://127.0.0.1:8000"


@app.command("add")
def add_user(
    name: _UserName,
    role: Annotated[_Role, Option(help="A viewer reads; a reviewer also reviews and edits.")] = "viewer",
    password_stdin: Annotated[
        bool, Option("--password-stdin", help="Read the password from standard input, and print no link.")
    ] = False,
    url: _BaseUrl = _DEFAULT_BASE_URL,
    db: options.Database = options.DEFAULT_DB,
) -> None:
    """Add a user, and print the one-time link at which they choose a password."""
    password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
    with _open_service(db) as service:
        user = service.add_user(name, role, password)
        if password is None:
            print(service.create_link(user.name, url))


@app.command("link")
def create_link(name: _UserName, url: _BaseUrl = _DEFAULT_BASE_URL, db: options.Database = options.DEFAULT_DB) -> None:
    """Print a one-time link at which a user chooses a new password. It lasts a day."""
    with _open_service(db) as service:
        print(service.create_link(name, url))


@app.command("list")
def list_users(db: options.Database = options.DEFAULT_DB, output_format: options.Format = OutputFormat.TABLE) -> None:
    """List the users, their roles and the labels of their tokens."""
    with _open_service(db) as service:
        rows = [
            {
                "name": user.name,
                "role": user.role,
                "tokens": ", ".join(token.label for token in service.list_tokens(user)),
            }
            for user in service.list_users()
        ]
    write_rows(rows, ["name", "role", "tokens"], output_format)


@app.command("role")
def set_role(name: _UserName, role: Annotated[_Role, Argument()], db: options.Database = options.DEFAULT_DB) -> None:
    """Change a user's role. It applies at once, to their tokens too."""
    with _open_service(db) as service:
        service.set_role(name, role)


@app.command("remove")
def remove_user(name: _UserName, db: options.Database = options.DEFAULT_DB) -> None:
    """Remove a user, with their sessions and tokens. Their reviews stay."""
    with _open_service(db) as service:
        service.remove_user(name)


@app.command("token")
def create_token(name: _UserName, label: _TokenLabel = "api", db: options.Database = options.DEFAULT_DB) -> None:
    """Print a new API token that acts as a user. It is shown only this once."""
    with _open_service(db) as service:
        print(service.create_token(name, label))


@app.command("revoke")
def revoke_token(name: _UserName, label: _TokenLabel = "api", db: options.Database = options.DEFAULT_DB) -> None:
    """Revoke an API token."""
    with _open_service(db) as service:
        service.revoke_token(name, label)


@contextmanager
def _open_service(db: str) -> Iterator["UserService"]:
    from airproof.services.connections import open_database
    from airproof.services.users import UserService

    with open_database(db, create=True) as engine:
        yield UserService(engine)
