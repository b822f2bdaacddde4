"""TF Serving's REST API."""

import base64
import json
import os
from http import HTTPStatus
from typing import Any

import numpy as np
import requests

from dpg_tf.serving.transport import (
    Address,
    BadRequestError,
    NotServedError,
    ServerError,
    Tensors,
    TransientError,
)

_ERRORS: dict[int, type[ServerError]] = {
    HTTPStatus.BAD_REQUEST: BadRequestError,
    HTTPStatus.NOT_FOUND: NotServedError,
    HTTPStatus.TOO_MANY_REQUESTS: TransientError,
    HTTPStatus.BAD_GATEWAY: TransientError,
    HTTPStatus.SERVICE_UNAVAILABLE: TransientError,
    HTTPStatus.GATEWAY_TIMEOUT: TransientError,
}


class RestTransport:
    """Faces go to the named server alone: it uses no proxy and follows no redirect."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._url, self._timeout = f"{address}/v1/models/{address.name}", timeout
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True

    def versions(self) -> list[int]:
        statuses = self._request("GET", "")["model_version_status"]
        return [int(status["version"]) for status in statuses if status["state"] == "AVAILABLE"]

    def predict(self, version: int, signature: str, inputs: Tensors) -> Tensors:
        body = json.dumps({"signature_name": signature, "inputs": inputs}, default=_plain)
        outputs = self._request("POST", f"/versions/{version}:predict", body)["outputs"]
        named = outputs if isinstance(outputs, dict) else {signature: outputs}
        return {name: np.array(value) for name, value in named.items()}

    def _request(self, method: str, path: str, body: str | None = None) -> Any:
        try:
            response = self._session.request(
                method,
                self._url + path,
                data=body and body.encode(),
                headers={"Content-Type": "application/json"},
                timeout=self._timeout,
                allow_redirects=False,
            )
        except requests.Timeout as error:
            raise TransientError(f"no answer within {self._timeout:g} s") from error
        except requests.RequestException as error:
            raise TransientError(f"cannot be reached: {_first_cause(error)}") from error
        if response.status_code != HTTPStatus.OK:
            message = f"HTTP {response.status_code} {response.reason} {response.text[:300]}"
            raise _ERRORS.get(response.status_code, ServerError)(" ".join(message.split()))
        return response.json()


def _plain(value: np.ndarray | bytes) -> Any:
    return {"b64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value.tolist()


def _first_cause(error: BaseException) -> BaseException:
    """Such as "Connection refused", under the HTTP libraries' wrappers."""
    return _first_cause(error.__context__) if error.__context__ else error
