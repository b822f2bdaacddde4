import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from dpg_tf.data.shapes import align, encoder_inputs
from dpg_tf.models.dpg import advance
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.runner import LiteRunner
from tests import tiny
from tests.serving.stand_in import load

KINDS = ["pixels", "per_au", "landmarks"]


def meta_graph(folder):
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]


def signature_defs(folder):
    return {k: v for k, v in meta_graph(folder).signature_def.items() if not k.startswith("__")}


def encoded(frames, kind="PNG"):
    files = []
    for frame in frames.reshape(-1, *frames.shape[2:]):
        Image.fromarray(frame).save(file := io.BytesIO(), kind)
        files.append(file.getvalue())
    return np.array(files).reshape(frames.shape[:2])


def through_c_api(folder, requests, scratch):
    """The outputs of each signature in `requests`."""
    definitions, results = signature_defs(folder), {}
    for name, inputs in requests.items():
        call = {"inputs": {}, "outputs": {}}
        for key, value in inputs.items():
            np.save(path := scratch / f"{name}-in-{key}.npy", value)
            call["inputs"][definitions[name].inputs[key].name] = str(path)
        results[name] = {key: scratch / f"{name}-{key}.npy" for key in definitions[name].outputs}
        for key, path in results[name].items():
            call["outputs"][definitions[name].outputs[key].name] = str(path)
        (scratch / f"{name}.json").write_text(json.dumps(call))
    command = [sys.executable, Path(__file__).with_name("c_api.py"), folder]
    done = subprocess.run([*command, *scratch.glob("*.json")], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name: {k: np.load(path) for k, path in out.items()} for name, out in results.items()}


@pytest.mark.skipif(sys.platform != "linux", reason="uses the Linux wheel's library")
@pytest.mark.parametrize("kind", KINDS)
def test_every_signature_equals_keras_in_the_c_api(exports, kind, tmp_path):
    model, pixels = exports[kind], kind != "landmarks"
    raw = frames = tiny.random_frames(model.info, 2, 5)
    if not pixels:
        raw = np.float32(frames @ [[40, 30], [-30, 40]] + [300, 200])
        frames = align(raw.reshape(10, -1, 2), model.info.mean_shape).reshape(raw.shape)
    features = model.network.encode(frames).numpy()
    state = np.random.default_rng(0).normal(size=(2, model.info.state_size)).astype("float32")
    clips = {"crops" if pixels else "landmarks": raw}
    memory = {"state": state, "lengths": np.int32([5, 5])}
    requests = {
        "serving_default": clips,
        "stream": {**clips, **memory},
        "features": {"images": encoded(frames)} if pixels else {"landmarks": frames},
        "stream_features": {"features": features, **memory},
        "metadata": {"ask": np.int32([0, 0])},
        **({"encoded": {"images": encoded(frames)}} if pixels else {}),
    }
    assert requests.keys() == signature_defs(model.saved).keys()
    results = through_c_api(model.saved, requests, tmp_path)

    metadata = results.pop("metadata")
    assert metadata["aus"].astype(str).tolist() == [list(tiny.AUS)] * 2
    assert ModelInfo.from_json(metadata["info"][1], "").architecture == model.info.architecture
    whole = {"intensities": tiny.keras_intensities(model.network, frames)}
    intensities, after = advance(model.network.head, features, state)
    resumed = {"intensities": np.clip(intensities, 0, 5), "state": after}
    expected = {"features": {"features": features}, "stream": resumed, "stream_features": resumed}
    for name, outputs in results.items():
        for key, value in expected.get(name, whole).items():
            np.testing.assert_allclose(outputs[key], value, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("kind", KINDS)
def test_meets_tf_servings_rules(exports, kind):
    folder = exports[kind].saved
    for definition in signature_defs(folder).values():
        for tensor in [*definition.inputs.values(), *definition.outputs.values()]:
            assert tensor.tensor_shape.dim[0].size == -1
    graph = meta_graph(folder)
    operations = {operation.name for operation in graph.meta_info_def.stripped_op_list.op}
    assert not [name for name in operations if "Xla" in name or "PyFunc" in name]
    functions = graph.graph_def.library.function
    assert not any(f.attr["_XlaMustCompile"].b for f in functions)
    (subject,) = exports[kind].info.training_subjects
    assert subject.encode() not in (folder / "saved_model.pb").read_bytes()

    warmed = set()
    for record in tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests")):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {key: tf.constant(tf.make_ndarray(value)) for key, value in request.inputs.items()}
        load(folder).signatures[request.model_spec.signature_name](**inputs)
        warmed.add(request.model_spec.signature_name)
    assert warmed == signature_defs(folder).keys()


@pytest.mark.parametrize(("kind", "key"), [("pixels", "crops"), ("landmarks", "landmarks")])
def test_padded_chunks_equal_the_whole_clip(exports, kind, key):
    model = exports[kind]
    signatures, frames = load(model.saved).signatures, tiny.random_frames(model.info, 2, 6)
    state, parts = tf.zeros((2, model.info.state_size)), [[], []]
    for spans in [((0, 1), (0, 4)), ((1, 1), (4, 5)), ((1, 6), (5, 6))]:
        chunk = np.full_like(frames, frames.flat[0])
        for row, (start, end) in enumerate(spans):
            chunk[row, : end - start] = frames[row, start:end]
        lengths = [end - start for start, end in spans]
        outputs = signatures["stream"](**{key: chunk}, state=state, lengths=tf.constant(lengths))
        state = outputs["state"]
        for row, length in enumerate(lengths):
            parts[row].extend(outputs["intensities"][row, :length].numpy())
    whole = signatures["serving_default"](**{key: frames})["intensities"]
    np.testing.assert_allclose(parts, whole, atol=1e-5)


def test_a_frame_of_unusable_landmarks_is_unknown_and_skipped(exports):
    model = exports["landmarks"]
    run, frames = (
        load(model.saved).signatures["serving_default"],
        tiny.random_frames(model.info, 1, 4),
    )
    frames[0, 1, 1:], frames[0, 2] = np.nan, 0.7
    intensities = run(landmarks=frames)["intensities"].numpy()
    assert np.isnan(intensities[0, 1:3]).all()
    expected = run(landmarks=frames[:, [0, 3]])["intensities"]
    np.testing.assert_allclose(intensities[:, [0, 3]], expected, atol=1e-5)


def test_landmarks_are_aligned_and_filled_in_as_for_a_local_run(exports):
    model, local = exports["landmarks"], LiteRunner(exports["landmarks"].folder)

    @given(st.integers(0, 1000), st.floats(0, 0.9), st.sampled_from([np.nan, np.inf]))
    def check(seed, share, missing):
        rng = np.random.default_rng(seed)
        (a, b), shift = rng.normal(0, 50, 2), rng.normal(0, 500, 2)
        raw = np.float32(tiny.random_frames(model.info, 8, seed=seed) @ [[a, b], [-b, a]] + shift)
        raw[rng.random(raw.shape) < share] = missing
        aligned, found = encoder_inputs(raw, model.info.mean_shape)
        expected = np.full((8, 3), np.nan)
        expected[found] = local.run(aligned[found], local.initial_state())[0]
        served = load(model.saved).signatures["serving_default"](landmarks=raw[None])
        np.testing.assert_allclose(served["intensities"][0], expected, atol=1e-4)

    check()


def test_a_bad_image_is_unknown_and_spoils_nothing_else_in_its_batch(exports):
    model = exports["pixels"]
    signatures, frames = load(model.saved).signatures, tiny.random_frames(model.info, 2, 7)
    files = encoded(frames).astype(object)
    oblong, jpeg = encoded(frames[:, :, :20])[0, 0], encoded(frames, "JPEG")[0, 0]
    files[0, 1:6] = [b"", b"not a picture", files[0, 0][:60], jpeg[:-40], oblong]
    expected = tiny.keras_intensities(model.network, frames)
    expected[0] = np.nan
    expected[0, [0, 6]] = tiny.keras_intensities(model.network, frames[:1, [0, 6]])[0]
    whole = signatures["encoded"](images=tf.constant(files))
    halves = signatures["stream_features"](
        **signatures["features"](images=tf.constant(files)),
        state=tf.zeros((2, model.info.state_size)),
        lengths=tf.constant([7, 7]),
    )
    for outputs in (whole, halves):
        np.testing.assert_allclose(outputs["intensities"], expected, atol=1e-4)
    assert np.isnan(signatures["encoded"](images=tf.constant([[b""]]))["intensities"]).all()


def test_image_files_of_any_square_size_and_colour_mode(exports):
    model = exports["pixels"]
    frames = tiny.random_frames(model.info, 1, 2)

    def check(files, crops, tolerance=1e-4):
        outputs = load(model.saved).signatures["encoded"](images=tf.constant(files))
        expected = tiny.keras_intensities(model.network, np.array(crops))
        np.testing.assert_allclose(outputs["intensities"], expected, atol=tolerance)

    jpegs = encoded(frames, "JPEG")
    check(jpegs, [[np.array(Image.open(io.BytesIO(file))) for file in jpegs[0]]])
    check(encoded(frames[..., 0]), frames[..., [0, 0, 0]])
    check(encoded(np.insert(frames, 3, 255, axis=-1)), frames)
    large = frames.repeat(3, axis=2).repeat(3, axis=3)
    shrunk = [Image.fromarray(frame).resize((32, 32), Image.BILINEAR) for frame in large[0]]
    check(encoded(large), [shrunk], tolerance=0.01)
