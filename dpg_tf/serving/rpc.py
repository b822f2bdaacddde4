"""TF Serving's gRPC API. Its message classes import TensorFlow."""

from collections.abc import Callable
from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis import get_model_status_pb2 as status
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from dpg_tf.serving.transport import (
    Address,
    BadRequestError,
    NotServedError,
    ServerError,
    Tensors,
    TransientError,
)

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # faces go to the named server alone
    ("grpc.initial_reconnect_backoff_ms", 250),  # so that each retry is a new attempt
]


class GrpcTransport:
    def __init__(self, address: Address, timeout: float) -> None:
        self._name, self._timeout = address.name, timeout
        target = f"dns:///{address.host}"
        self._channel = (
            grpc.secure_channel(target, grpc.ssl_channel_credentials(), _OPTIONS)
            if address.scheme == "grpcs"
            else grpc.insecure_channel(target, _OPTIONS)
        )

    def versions(self) -> list[int]:
        request = status.GetModelStatusRequest(model_spec={"name": self._name})
        response = self._request(ModelServiceStub(self._channel).GetModelStatus, request)
        ready = status.ModelVersionStatus.AVAILABLE
        return [entry.version for entry in response.model_version_status if entry.state == ready]

    def predict(self, version: int, signature: str, inputs: Tensors) -> Tensors:
        request = PredictRequest(
            model_spec={
                "name": self._name,
                "version": {"value": version},
                "signature_name": signature,
            },
            inputs={name: tf.make_tensor_proto(value) for name, value in inputs.items()},
        )
        response = self._request(PredictionServiceStub(self._channel).Predict, request)
        return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}

    def _request(self, method: Callable[..., Any], request: Any) -> Any:
        try:
            return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            match error.code():
                case grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise TransientError(f"no answer within {self._timeout:g} s") from error
                case grpc.StatusCode.UNAVAILABLE:
                    raise TransientError(f"cannot be reached: {error.details()}") from error
                case grpc.StatusCode.INVALID_ARGUMENT:
                    raise BadRequestError(error.details()) from error
                case grpc.StatusCode.NOT_FOUND:
                    raise NotServedError(error.details()) from error
            raise ServerError(f"{error.code().name} {error.details()}") from error
