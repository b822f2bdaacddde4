import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import yaml
from google.protobuf import text_format
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from dpg_tf.cli import main
from dpg_tf.data.shapes import align
from dpg_tf.models.dpg import advance
from dpg_tf.models.info import ModelInfo
from dpg_tf.serving import export
from tests import tiny
from tests.serving.conftest import CONFIGS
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
    assert b"Ann Example" not in (folder / "saved_model.pb").read_bytes()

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
    frames[0, 1, 3, 0], frames[0, 2] = np.nan, 0.7
    intensities = run(landmarks=frames)["intensities"].numpy()
    assert np.isnan(intensities[0, 1:3]).all()
    expected = run(landmarks=frames[:, [0, 3]])["intensities"]
    np.testing.assert_allclose(intensities[:, [0, 3]], expected, atol=1e-5)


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
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be square"):
        check(encoded(large[:, :, :50]), frames)


def test_the_command_adds_a_whole_version_and_alters_no_other(
    exports, tmp_path, capsys, monkeypatch
):
    for name in ("9", "notes"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "saved_model.pb").write_text("old")
    command = ["export", str(exports["landmarks"].folder), "--out"]
    assert main([*command, str(tmp_path)]) == 0
    assert capsys.readouterr().out == f"{tmp_path / '10'}\n"
    assert main([*command, str(tmp_path / "9")]) == 1

    def disk_full(*_):
        raise OSError("disk full")

    monkeypatch.setattr(export, "_write_warmup", disk_full)
    assert main([*command, str(tmp_path)]) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"9", "10", "notes"}
    assert [path.read_text() for path in (tmp_path / "9").iterdir()] == ["old"]


def test_an_export_that_loses_a_race_takes_the_next_number(tmp_path, monkeypatch):
    (tmp_path / "draft").mkdir()
    rename = Path.rename

    def after_a_rival(source, target):
        (tmp_path / "1" / "rival").mkdir(parents=True, exist_ok=True)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", after_a_rival)
    assert export._publish(tmp_path / "draft", tmp_path) == tmp_path / "2"


def test_the_configuration_fits_together_and_stays_on_loopback():
    (service,) = yaml.safe_load((CONFIGS / "compose.yaml").read_text())["services"].values()
    assert service["ports"] == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
    *files, versions = service["volumes"]
    mounted = {target: CONFIGS / source for source, target, _ in (v.split(":") for v in files)}
    flags = dict(flag.split("=") for flag in service["command"])
    text = mounted[flags["--model_config_file"]].read_text()
    (model,) = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    assert (model.name, model.base_path) == ("dpg", versions["target"])
    batching = mounted[flags["--batching_parameters_file"]].read_text()
    assert "pad_variable_length_inputs: true" in batching
