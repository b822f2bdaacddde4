"""Run a SavedModel through TensorFlow's C API, whose loader TF Serving uses too.

    python c_api.py SAVED_MODEL CALL.json...

A call is {"inputs": {tensor name: .npy file}, "outputs": {tensor name: .npy file to write}}.
Neither TensorFlow's Python package nor dpg_tf is imported.
"""

import ctypes as c
import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

LIBRARY = c.CDLL(str(Path(find_spec("tensorflow").origin).with_name("libtensorflow_cc.so.2")))
FLOAT, STRING = 1, 7
DTYPES = {"float32": FLOAT, "int32": 3, "uint8": 4}
STRING_SIZE = 24  # sizeof(TF_TString)


class Pointer(c.c_void_p):
    """A subclass, so that ctypes does not turn results into plain integers."""


class Output(c.Structure):
    _fields_ = [("operation", Pointer), ("index", c.c_int)]


def api(name, *arguments, returns=Pointer):
    function = LIBRARY[f"TF_{name}"]
    function.restype = returns
    return function(*arguments)


def checked(name, *arguments):
    status = api("NewStatus")
    result = api(name, *arguments, status)
    if api("GetCode", status, returns=c.c_int):
        sys.exit(api("Message", status, returns=c.c_char_p).decode())
    return result


def c_array(kind, values):
    return (kind * len(values))(*values)


def to_tensor(array):
    text = array.dtype.kind == "S"
    size = c.c_size_t(array.size * STRING_SIZE if text else array.nbytes)
    dtype = STRING if text else DTYPES[array.dtype.name]
    tensor = api("AllocateTensor", dtype, c_array(c.c_int64, array.shape), array.ndim, size)
    data = api("TensorData", tensor).value
    if not text:
        c.memmove(data, array.tobytes(), array.nbytes)
        return tensor
    for index, value in enumerate(array.ravel().tolist()):
        place = Pointer(data + index * STRING_SIZE)
        api("StringInit", place)
        api("StringCopy", place, value, c.c_size_t(len(value)))
    return tensor


def to_array(tensor):
    rank = api("NumDims", tensor, returns=c.c_int)
    shape = [api("Dim", tensor, axis, returns=c.c_int64) for axis in range(rank)]
    data, size = api("TensorData", tensor).value, int(np.prod(shape))
    if api("TensorType", tensor, returns=c.c_int) == FLOAT:
        return np.frombuffer(c.string_at(data, 4 * size), "float32").reshape(shape)
    places = [Pointer(data + index * STRING_SIZE) for index in range(size)]
    values = [
        c.string_at(api("StringGetDataPointer", p), api("StringGetSize", p, returns=c.c_size_t))
        for p in places
    ]
    return np.array(values).reshape(shape)


def main(folder, *calls):
    LIBRARY["_ZN10tensorflow21DisableXlaCompilationEv"]()  # as TF Serving does
    graph, options, tags = (
        api("NewGraph"),
        api("NewSessionOptions"),
        c_array(c.c_char_p, [b"serve"]),
    )
    session = checked(
        "LoadSessionFromSavedModel", options, None, folder.encode(), tags, 1, graph, None
    )

    def find(names):
        ports = [name.split(":") for name in names]
        found = [Output(api("GraphOperationByName", graph, op.encode()), int(i)) for op, i in ports]
        return c_array(Output, found)

    for path in calls:
        call = json.loads(Path(path).read_text())
        inputs, outputs = call["inputs"], call["outputs"]
        values = c_array(Pointer, [to_tensor(np.load(file)) for file in inputs.values()])
        results = (Pointer * len(outputs))()
        feeds, fetches = (find(inputs), values, len(inputs)), (find(outputs), results, len(outputs))
        checked("SessionRun", session, None, *feeds, *fetches, None, 0, None)
        for file, tensor in zip(outputs.values(), results, strict=True):
            np.save(file, to_array(tensor))
    assert not {"tensorflow", "keras", "dpg_tf"} & set(sys.modules)


if __name__ == "__main__":
    main(*sys.argv[1:])
