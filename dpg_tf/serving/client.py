"""A runner whose network is in TF Serving."""

import math
import time
from collections.abc import Callable
from typing import cast

import cv2
import numpy as np

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models.base_runner import Runner
from dpg_tf.models.info import ModelInfo
from dpg_tf.serving.rest import RestTransport
from dpg_tf.serving.transport import (
    Address,
    BadRequestError,
    NotServedError,
    ServerError,
    Tensors,
    TransientError,
    Transport,
)

RETRY_PAUSES = (0.5, 2.0)
# Half of gRPC's default limit, the smallest that a message meets on its way.
MESSAGE_BYTES = 2 * 2**20
_JSON_FLOAT_BYTES = 24


def open_server(url: str, timeout: float = 60.0) -> ServerRunner:
    """Connect to a model that `dpg export` wrote.

    Args:
        url: http://HOST:8501[/v1/models/NAME[/versions/N]] or
            grpc://HOST:8500[/NAME[/versions/N]]; https and grpcs add TLS. NAME defaults to dpg.
        timeout: Seconds to wait for each answer. A request is tried at most three times.
    """
    address = Address.parse(url)
    if not 0 < timeout < math.inf:
        raise InputError(f"`timeout` must be a positive number of seconds. Received {timeout}.")
    if address.scheme.startswith("http"):
        return ServerRunner(address, RestTransport(address, timeout))
    try:
        from dpg_tf.serving.rpc import GrpcTransport
    except ModuleNotFoundError as error:
        raise DpgError(
            f"gRPC needs an extra ({error}): pip install '.[grpc]' in a clone, or use REST."
        ) from None
    return ServerRunner(address, GrpcTransport(address, timeout))


class ServerRunner(Runner):
    """Keeps to the `version` that was newest at the start, or to the one that the URL names.

    The state travels with each request, so the server keeps nothing and a retry is harmless.
    """

    def __init__(self, address: Address, transport: Transport) -> None:
        self._address, self._transport = address, transport
        self.version = self._choose_version()
        (text,) = self._predict("metadata", {"ask": np.zeros(1, "int32")}, "info")
        self.info = ModelInfo.from_json(cast(bytes, text), address)
        self._pixels = self.info.encoder.reads_pixels
        frame = math.prod(self.info.architecture.input_shape)
        frame_bytes = frame * (1.5 if self._pixels else _JSON_FLOAT_BYTES)  # PNG in base 64
        feature_bytes = math.prod(self.info.feature_shape) * _JSON_FLOAT_BYTES
        room = MESSAGE_BYTES - self.info.state_size * _JSON_FLOAT_BYTES
        self._chunk = max(1, int(room // max(frame_bytes, feature_bytes)))

    def _choose_version(self) -> int:
        ready = self._attempt(self._transport.versions)
        wanted = [version for version in ready if self._address.version in (None, version)]
        if not wanted:
            raise ServerError(
                f"{self._address}: the version of model {self._address.name!r} is not ready to "
                f"answer. Ready versions: {', '.join(map(str, sorted(ready))) or 'none'}."
            )
        return max(wanted)

    def _encode(self, inputs: np.ndarray) -> np.ndarray:
        parts = []
        for chunk in self._chunks(inputs):
            if self._pixels:
                request = {"images": np.array([[_png(crop) for crop in chunk]], object)}
            else:
                request = {"landmarks": chunk[None].astype("float32")}
            (features,) = self._predict("features", request, "features")
            parts.append(features[: len(chunk)])  # batching may have padded the clip
        return np.concatenate(parts, dtype="float32")

    def _advance(self, features: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, ...]:
        parts = []
        for chunk in self._chunks(features):
            request = {
                "features": chunk[None],
                "state": state[None],
                "lengths": np.array([len(chunk)], "int32"),
            }
            intensities, state = self._predict("stream_features", request, "intensities", "state")
            parts.append(intensities[: len(chunk)])
            state = state.astype("float32")
        return np.concatenate(parts, dtype="float32"), state

    def _chunks(self, frames: np.ndarray) -> list[np.ndarray]:
        return np.split(frames, range(self._chunk, len(frames), self._chunk))

    def _predict(self, signature: str, inputs: Tensors, *names: str) -> list[np.ndarray]:
        """The named outputs for a batch of one."""

        def ask() -> list[np.ndarray]:
            outputs = self._transport.predict(self.version, signature, inputs)
            return [outputs[name][0] for name in names]

        return self._attempt(ask, f"version {self.version} of ")

    def _attempt[Answer](self, request: Callable[[], Answer], which: str = "") -> Answer:
        model = f"{which}model {self._address.name!r}"
        try:
            for pause in RETRY_PAUSES:
                try:
                    return request()
                except TransientError, BadRequestError:
                    time.sleep(pause)
            return request()
        except TransientError as error:
            cause = f"{error} (tried {len(RETRY_PAUSES) + 1} times). Is TF Serving on that port?"
        except NotServedError as error:
            cause = f"does not serve {model}; the address can name another. It said: {error}"
        except ServerError as error:
            cause = f"refused a request to {model}; did `dpg export` write it? It said: {error}"
        except LookupError, TypeError, ValueError:
            cause = "its answer is not that of TF Serving with a model from `dpg export`."
        raise ServerError(f"{self._address}: {cause}")


def _png(crop: np.ndarray) -> bytes:
    """Lossless, and far quicker to send than a JSON number for each value."""
    return cv2.imencode(".png", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR))[1].tobytes()
