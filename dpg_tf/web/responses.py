"""What requests hold, and the forms in which they are answered."""

import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from flask import Response, request
from flask.json.provider import DefaultJSONProvider

from dpg_tf.errors import InputError

MAX_PICTURE_SIZE = 4096

_ALIGNMENT = 8  # a typed array starts at a multiple of its elements' size


class StrictJson(DefaultJSONProvider):
    """Takes NumPy's types, and gives NaN as null."""

    def dumps(self, obj: Any, **kwargs: Any) -> str:
        return to_text(obj)


def to_text(value: Any) -> str:
    loose = json.dumps(value, default=lambda array: array.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None))


def field(name: str, *kinds: type) -> Any:
    """From the request's JSON."""
    fields = request.get_json()
    if not isinstance(fields, dict) or type(fields.get(name)) not in kinds:
        raise InputError(f"The request lacks a usable {name!r}.")
    return fields.get(name)


def number(name: str, default: float, least: float, most: float) -> Any:
    """From the request's address, with the type of `default`."""
    value = request.args.get(name, default, type(default))
    if not least <= value <= most:
        raise InputError(f"{name} must be from {least} to {most}. Received {value}.")
    return value


def picture_size() -> int:
    return number("size", MAX_PICTURE_SIZE // 2, 1, MAX_PICTURE_SIZE)


def jpeg(picture: bytes, **facts: Any) -> Response:
    return Response(picture, headers={"X-Picture": to_text(facts)}, mimetype="image/jpeg")


def packed(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Response:
    """The header's length, the header as JSON, and the arrays, which a browser need not parse."""
    parts, places, start = [], {}, 0
    for name, array in arrays.items():
        places[name] = {"type": array.dtype.name, "start": start, "length": len(array)}
        parts.append(_padded(array.tobytes()))
        start += len(parts[-1])
    text = _padded(to_text({**header, "arrays": places}).encode())
    body = b"".join([struct.pack("<Q", len(text)), text, *parts])
    return Response(body, mimetype="application/octet-stream")


def _padded(data: bytes) -> bytes:
    return data + b" " * (-len(data) % _ALIGNMENT)
