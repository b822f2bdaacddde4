"""From the rig to the default model's folder. Each stage keeps its result, so a run resumes."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from dpg_tf.aus import ALL_AUS, MAX_LEVEL
from dpg_tf.data.cache import fingerprint
from dpg_tf.files import atomic_file
from dpg_tf.graphs import GraphPosterior, learn_graphs
from dpg_tf.models.dpg import build_dpg
from dpg_tf.models.info import ModelInfo, sha256
from dpg_tf.models.network import Network, build_encoder
from dpg_tf.models.store import check_destination, save_model
from dpg_tf.simulate import corpus
from dpg_tf.simulate.corpus import Corpus, Script
from dpg_tf.simulate.rig import read_rig
from dpg_tf.training.devices import Devices
from dpg_tf.training.loop import Task, fit
from dpg_tf.training.pixels import read_out
from dpg_tf.training.starter.distort import Distort
from dpg_tf.training.starter.encoder import BORDER, encoder_task
from dpg_tf.training.starter.head import Footage, head_task
from dpg_tf.training.starter.plan import Plan
from dpg_tf.training.starter.survey import survey

DESCRIPTION = (
    "Trained on rendered faces only. Its 0-5 scale comes from the ICT-FaceKit rig and has not been "
    "compared with human FACS coding."
)

_DISTORTED_VIEWS = 3  # on clean renders alone, the head comes to rely on what only they have
_CHUNK = 64

View = Callable[[np.ndarray], np.ndarray]


def train_starter(rig: Path, out: Path, work: Path, plan: Plan, overwrite: bool = False) -> None:
    check_destination(out, overwrite)
    stages, shape = _Stages(rig, work, plan), plan.architecture

    with stages.devices.building([plan.seed]):
        encoder = build_encoder(shape, len(ALL_AUS), plan.pretrained)
    photos = stages.render(0, corpus.photos, plan.encoder_photos, BORDER)
    first = encoder_task(encoder, photos, plan.encoder_steps, plan.seed)
    stages.fit(first, "encoder", "distort")

    distorted: list[View] = [Distort(shape.size, plan.seed + 1)] * _DISTORTED_VIEWS
    stills = _footage(encoder, stages.render(1, corpus.photos, plan.head_photos), distorted)
    clips = stages.render(2, corpus.clip, plan.head_clips)
    graphs = _graphs(clips, plan.seed)
    with stages.devices.building([plan.seed]):
        head = build_dpg(
            graphs.adjacencies, graphs.probs, feature_dim=shape.feature_dim, units=shape.units
        )
    # On a photo the readout has seen far more people than the head will, so it sets the target.
    taught = replace(
        stills, levels=read_out(stills.features, *first.model.layers[-1].get_weights())
    )
    second = head_task(head, _footage(encoder, clips, [_mirror]), taught, plan.head_steps)
    stages.fit(second, "head", "pipeline")

    test = stages.render(3, corpus.photos, plan.test_photos)
    alone = head.predict(
        _encode(encoder, test.crops).reshape(-1, 1, *head.input_shape[2:]), verbose=0
    )
    info = ModelInfo(
        ALL_AUS,
        shape,
        graphs.adjacencies,
        graphs.probs,
        description=DESCRIPTION,
        recipe={"name": "starter", **asdict(plan)},
        seed=plan.seed,
        neutral_features=stills.features[stills.levels.max(axis=-1) < 0.5].mean(axis=0),
    )
    figures = survey(test, alone.clip(0, MAX_LEVEL).reshape(test.levels.shape))
    save_model(out, Network(encoder, head), replace(info, **figures), overwrite)


class _Stages:
    """Each result is filed under the code and settings of its own stage and of all before it."""

    def __init__(self, rig: Path, work: Path, plan: Plan) -> None:
        self.devices = Devices(tf.distribute.get_strategy())
        self._rig, self._work, self._plan = rig, work, plan
        code = sorted(Path(corpus.__file__).parent.glob("*.py"))
        self._simulator = [*map(sha256, code), len(read_rig(rig).identities), plan.seed]
        self._history: list[object] = [asdict(plan.architecture), plan.pretrained]

    def render(
        self, number: int, script: Script, amount: tuple[int, int], border: int = 0
    ) -> Corpus:
        """Each `number` has people of its own."""
        size, seeds = self._plan.architecture.size, (self._plan.seed, number)
        key = fingerprint(self._simulator, number, amount, size)[:16]
        self._history.append(key)
        if not (path := self._work / f"{script.__name__}-{key}.npz").exists():
            rendered = corpus.render_corpus(self._rig, script, *amount, size, border, seeds)
            with atomic_file(path) as draft:
                np.savez(draft, **vars(rendered))
        with np.load(path) as saved:
            return Corpus(**saved)

    def fit(self, task: Task, *modules: str) -> None:
        self._history += [task.steps, *(sha256(Path(__file__).with_stem(m)) for m in modules)]
        name = f"{task.name}-{fingerprint(self._history)[:16]}"
        fit(task, self.devices, self._work / f"{name}.npz", self._work / name, self._plan.seed)


def _encode(encoder: keras.Model, crops: np.ndarray, view: View = np.asarray) -> np.ndarray:
    flat = crops.reshape(-1, *crops.shape[2:])
    chunks = np.array_split(flat, len(flat) // _CHUNK + 1)
    features = np.concatenate([encoder.predict_on_batch(view(chunk)) for chunk in chunks])
    return features.reshape(*crops.shape[:2], *features.shape[1:])


def _footage(encoder: keras.Model, people: Corpus, views: list[View]) -> Footage:
    """Those whose face was found in every frame: as they are, and in each of the other `views`."""
    whole = people.found.all(axis=1)
    crops, levels = people.crops[whole], people.levels[whole]
    features = [_encode(encoder, crops), *(_encode(encoder, crops, view) for view in views)]
    return Footage(np.concatenate(features), np.concatenate([levels] * len(features)))


def _mirror(crops: np.ndarray) -> np.ndarray:
    return crops[:, :, ::-1]


def _graphs(clips: Corpus, seed: int) -> GraphPosterior:
    person, frame = np.nonzero(clips.found)
    labels = pd.DataFrame(clips.levels[clips.found].round(), columns=ALL_AUS)
    return learn_graphs(labels.assign(subject=person, frame=frame), method="exact", seed=seed)
