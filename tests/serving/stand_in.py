"""A small TF Serving on loopback: the real SavedModel behind the documented REST and gRPC APIs.

It serves every version, and pads every clip as batching does when it meets a longer one.
"""

import base64
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

HTTP_STATUS = {StatusCode.NOT_FOUND: 404, StatusCode.UNAVAILABLE: 503}
REST_PATH = re.compile(r"/v1/models/([^/:]+)(?:/versions/(\d+))?(:predict)?")

load = cache(lambda folder: tf.saved_model.load(str(folder)))


class Refusal(Exception):
    """Its arguments are a gRPC status code and a message."""


class StandIn:
    """Tests may set `delay`, and how many `outages` end in `refusal`; they may read `sizes`."""

    def __init__(self, base, name="dpg", padding=2):
        self.base, self.name, self.padding = base, name, padding
        self.outages, self.delay, self.sizes = 0, 0, []
        self.refusal = StatusCode.UNAVAILABLE, "The batch scheduling queue is full"
        self._rest = ThreadingHTTPServer(("127.0.0.1", 0), _Rest)
        self._rest.stand_in = self
        self._grpc = grpc.server(ThreadPoolExecutor(4))
        service = _Grpc(self)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(service, self._grpc)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, self._grpc)
        self.urls = {
            "http": f"http://127.0.0.1:{self._rest.server_port}",
            "grpc": f"grpc://127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}",
        }

    def __enter__(self):
        threading.Thread(target=self._rest.serve_forever, args=[0.01], daemon=True).start()
        self._grpc.start()
        return self

    def __exit__(self, *_):
        self._rest.shutdown()
        self._rest.server_close()
        self._grpc.stop(0).wait()

    def admit(self, size):
        self.sizes.append(size)
        time.sleep(self.delay)
        if self.outages:
            self.outages -= 1
            raise Refusal(*self.refusal)

    def status(self, name):
        if name != self.name:
            raise Refusal(StatusCode.NOT_FOUND, f"Could not find any versions of model {name}")
        return {int(path.name): "AVAILABLE" for path in self.base.iterdir() if path.name.isdigit()}

    def signature(self, name, version, signature):
        states = self.status(name) if name == self.name else {}
        if states.get(version or max(states, default=None)) != "AVAILABLE":
            which = f"Specific({name}, {version})" if version else f"Latest({name})"
            raise Refusal(StatusCode.NOT_FOUND, f"Servable not found for request: {which}")
        signatures = load((self.base / str(version or max(states))).resolve()).signatures
        if (signature := signature or "serving_default") not in signatures:
            raise Refusal(StatusCode.INVALID_ARGUMENT, f'Serving signature "{signature}" not found')
        return signatures[signature]

    def run(self, function, inputs):
        specs = function.structured_input_signature[1]
        if inputs.keys() != specs.keys():
            raise Refusal(StatusCode.INVALID_ARGUMENT, "input size does not match signature")
        if len({value.shape[:1] for value in inputs.values()}) > 1:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "inputs must have equal 0th-dimension size")
        tensors = {}
        for key, value in inputs.items():
            if value.dtype != specs[key].dtype.as_numpy_dtype:
                raise Refusal(StatusCode.INVALID_ARGUMENT, f"{key} has the wrong type")
            if specs[key].shape[1:2].as_list() == [None]:
                shape = (len(value), self.padding, *value.shape[2:])
                value = np.concatenate([value, np.full(shape, value.flat[0], value.dtype)], axis=1)
            tensors[key] = tf.constant(value)
        try:
            return {key: value.numpy() for key, value in function(**tensors).items()}
        except (tf.errors.InvalidArgumentError, TypeError) as error:
            raise Refusal(StatusCode.INVALID_ARGUMENT, str(error)) from None


class _Grpc(
    model_service_pb2_grpc.ModelServiceServicer,
    prediction_service_pb2_grpc.PredictionServiceServicer,
):
    def __init__(self, stand_in):
        self.stand_in = stand_in

    def GetModelStatus(self, request, context):
        try:
            self.stand_in.admit(request.ByteSize())
            states = self.stand_in.status(request.model_spec.name)
        except Refusal as refusal:
            context.abort(*refusal.args)
        entries = [{"version": version, "state": state} for version, state in states.items()]
        return GetModelStatusResponse(model_version_status=entries)

    def Predict(self, request, context):
        spec = request.model_spec
        inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
        try:
            self.stand_in.admit(request.ByteSize())
            function = self.stand_in.signature(spec.name, spec.version.value, spec.signature_name)
            outputs = self.stand_in.run(function, inputs)
        except Refusal as refusal:
            context.abort(*refusal.args)
        tensors = {key: tf.make_tensor_proto(value) for key, value in outputs.items()}
        return PredictResponse(model_spec=spec, outputs=tensors)


class _Rest(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            code, answer = 200, self._answer(self.server.stand_in, body)
        except Refusal as refusal:
            code, answer = HTTP_STATUS.get(refusal.args[0], 400), {"error": refusal.args[1]}
        data = json.dumps(answer, default=lambda v: v.decode() if type(v) is bytes else v.tolist())
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data.encode())

    do_POST = do_GET

    def _answer(self, stand_in, body):
        stand_in.admit(len(body))
        path = REST_PATH.fullmatch(self.path)
        if not path or bool(path[3]) != (self.command == "POST"):
            raise Refusal(StatusCode.INVALID_ARGUMENT, f"Malformed request: {self.path}")
        if self.command == "GET":
            entries = [{"version": str(v), "state": s} for v, s in stand_in.status(path[1]).items()]
            return {"model_version_status": entries}
        request = json.loads(
            body, object_hook=lambda o: base64.b64decode(o["b64"]) if "b64" in o else o
        )
        function = stand_in.signature(path[1], int(path[2] or 0), request.get("signature_name"))
        specs, rows = function.structured_input_signature[1], request.get("instances")
        columns = request["inputs"] if rows is None else rows
        if rows and isinstance(rows[0], dict):
            columns = {key: [row[key] for row in rows] for key in rows[0]}
        if not isinstance(columns, dict):
            columns = {next(iter(specs)): columns}
        if unknown := columns.keys() - specs.keys():
            raise Refusal(StatusCode.INVALID_ARGUMENT, f"JSON has unknown inputs {unknown}")
        inputs = {key: np.array(columns[key], specs[key].dtype.as_numpy_dtype) for key in columns}
        outputs = stand_in.run(function, inputs)
        if len(outputs) == 1:
            (outputs,) = outputs.values()
        elif rows:
            outputs = [{key: value[i] for key, value in outputs.items()} for i in range(len(rows))]
        return {"predictions" if rows else "outputs": outputs}

    def log_message(self, *_):
        pass
