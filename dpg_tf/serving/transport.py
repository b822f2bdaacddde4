"""What the REST and gRPC connections to TF Serving have in common."""

import re
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dpg_tf.errors import DpgError, InputError

DEFAULT_NAME = "dpg"
Tensors = dict[str, np.ndarray]

_URL = re.compile(
    r"(?P<scheme>(?i:https?|grpcs?))://(?P<host>([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?)"
    r"((?P<prefix>(/[\w.-]+)*?)/v1/models)??"
    r"(/(?P<name>[\w.-]+)(/versions/(?P<version>\d{1,18}))?(:predict)?)?/?"
)


class ServerError(DpgError):
    """The server cannot be reached, or cannot do what was asked."""


class TransientError(ServerError):
    """A failure that may be gone at the next attempt."""


class BadRequestError(ServerError):
    """The request failed, though under batching the fault may be in another client's."""


class NotServedError(ServerError):
    """The server has no such model or version."""


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    prefix: str
    name: str
    version: int | None

    @classmethod
    def parse(cls, url: str) -> Address:
        if not (parts := _URL.fullmatch(url.strip())):
            raise InputError(
                "The server's address must be http://HOST:8501[/v1/models/NAME[/versions/N]] or "
                "grpc://HOST:8500[/NAME[/versions/N]], or the same with https or grpcs."
            )
        return cls(
            parts["scheme"].lower(),
            parts["host"],
            parts["prefix"] or "",
            parts["name"] or DEFAULT_NAME,
            int(parts["version"]) if parts["version"] else None,
        )

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.prefix}"


class Transport(Protocol):
    def versions(self) -> list[int]:
        """The model's versions that are ready to answer."""

    def predict(self, version: int, signature: str, inputs: Tensors) -> Tensors:
        """The outputs by name. A sole output has the name of its signature."""
