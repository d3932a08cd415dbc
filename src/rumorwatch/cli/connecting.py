"""The options that say where Kafka is, how to authenticate to it, and how to create topics in it."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rumorwatch.cli.options import PATH, Command, stacked

PASSWORD = "RUMORWATCH_SASL_PASSWORD"
_SECURITY = ("tls", "tls_ca", "tls_cert", "tls_key", "sasl_mechanism", "sasl_username")

topic_creation = stacked(
    click.option("--partitions", type=click.IntRange(1, 1024), show_default="4", help="Partitions of a new topic."),
    click.option(
        "--replication-factor", type=click.IntRange(1, 32767), show_default="up to 3", help="Replicas of a new topic."
    ),
)


def read_secret(file: Path | None, variable: str) -> str | None:
    """Returns the file's content without its final line break or, if no file is given, the environment variable."""
    return file.read_text("utf-8-sig", errors="replace").rstrip("\r\n") if file else os.environ.get(variable) or None


def _option(name: str, **settings: Any) -> Callable[[Command], Command]:
    variable = "RUMORWATCH_" + name.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, **settings)


def connects(optional_help: str | None = None) -> Callable[[Command], Command]:
    """Adds the Kafka options to a command, and passes them to it as one `broker` argument.

    If `optional_help` is given, it is the help text of --broker. The option may then be omitted, and `broker` is None.
    """
    options = stacked(
        click.option(
            "--broker",
            metavar="HOST:PORT",
            required=not optional_help,
            help=optional_help or "One broker, or several with commas.",
        ),
        _option("--tls/--no-tls", default=None, help="By default on if a certificate or SASL is given."),
        _option("--tls-ca", type=PATH, show_default="the system's", help="The authorities to trust, as PEM."),
        _option("--tls-cert", type=PATH, help="This client's certificate, as PEM."),
        _option("--tls-key", type=PATH, help="Its key, unless that is in the same file."),
        _option("--sasl-mechanism", metavar="NAME", help="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."),
        _option("--sasl-username", metavar="NAME"),
        _option("--sasl-password-file", type=PATH, help=f"A file with the password. Or set {PASSWORD}."),
    )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def connected(*arguments: Any, broker: str | None, sasl_password_file: Path | None, **settings: Any) -> None:
            from rumorwatch.stream.clients.broker import Broker

            security = {name: settings.pop(name) for name in _SECURITY}
            if broker is None:
                return command(*arguments, broker=None, **settings)
            password = read_secret(sasl_password_file, PASSWORD)
            return command(*arguments, broker=Broker(broker, **security, sasl_password=password), **settings)

        return options(connected)

    return decorate
