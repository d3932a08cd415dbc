"""A Kafka cluster's address, and the TLS and SASL settings for connecting to it."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from rumorwatch.errors import RumorwatchError
from rumorwatch.files import StrPath

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class Broker:
    """How to connect to Kafka. The fields are the commands' options of the same names."""

    address: str
    """HOST:PORT, or several with commas."""
    tls: bool | None = None
    """By default TLS is on if a certificate or SASL is given, so that no password is sent in the clear by mistake."""
    tls_ca: StrPath | None = None
    tls_cert: StrPath | None = None
    tls_key: StrPath | None = None
    sasl_mechanism: str | None = None
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if "@" in self.address:  # the message leaves the address out, since it may hold a password
            raise RumorwatchError("the broker must be given as HOST:PORT, and the user as --sasl-username")
        for address in self.address.split(","):
            host, _, port = address.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
                raise RumorwatchError(f"the broker {address!r} must be given as HOST:PORT")
        if any(sasl := (self.sasl_mechanism, self.sasl_username, self.sasl_password)) and not all(sasl):
            raise RumorwatchError(
                "SASL needs all of --sasl-mechanism, --sasl-username, and a password "
                "in --sasl-password-file or RUMORWATCH_SASL_PASSWORD"
            )
        if self.sasl_mechanism and self.sasl_mechanism.upper() not in MECHANISMS:
            raise RumorwatchError(f"the SASL mechanism must be one of {', '.join(MECHANISMS)}")
        if self.tls is False and (self.tls_ca or self.tls_cert):
            raise RumorwatchError("--no-tls cannot be given with a certificate")
        if self.tls_key and not self.tls_cert:
            raise RumorwatchError("--tls-key needs its --tls-cert")

    def __str__(self) -> str:
        return self.address

    @staticmethod
    def of(broker: Broker | str) -> Broker:
        return broker if isinstance(broker, Broker) else Broker(broker)

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls_ca or self.tls_cert or self.sasl_mechanism) if self.tls is None else self.tls

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments for a client. They are the same in aiokafka and kafka-python."""
        protocol = "SSL" if self.uses_tls else "PLAINTEXT"
        settings: dict[str, Any] = {"bootstrap_servers": self.address.split(","), "security_protocol": protocol}
        if self.uses_tls:
            settings["ssl_context"] = self._context()
        if self.sasl_mechanism:
            settings |= {"security_protocol": f"SASL_{protocol}", "sasl_mechanism": self.sasl_mechanism.upper()}
            settings |= {"sasl_plain_username": self.sasl_username, "sasl_plain_password": self.sasl_password}
        return settings

    def _context(self) -> ssl.SSLContext:
        files = f"{self.tls_ca}"
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                files = f"{self.tls_cert} and {self.tls_key or 'its key'}"
                context.load_cert_chain(self.tls_cert, self.tls_key, password=self._refuse_encrypted_key)
        except OSError as error:
            cause = f"not usable as PEM ({error.reason})" if isinstance(error, ssl.SSLError) else error.strerror
            raise RumorwatchError(f"{files}: {cause}") from None
        return context

    def _refuse_encrypted_key(self) -> NoReturn:
        raise RumorwatchError(f"{self.tls_key or self.tls_cert}: the key is encrypted; give one that is not")
