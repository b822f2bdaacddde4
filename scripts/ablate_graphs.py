"""The paper's Table 2 on hundreds of rendered people, with and without covered faces.

The default model's encoder is frozen, and each variant's head is trained anew on its features.
Every clip is also shown with something before the face. The labels then stay true, so that a
graph can show what it infers of a hidden AU from the visible ones.

example:
  python scripts/ablate_graphs.py --rig ICT-FaceKit
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dpg_tf.cli.guard import guarded
from dpg_tf.evaluation.metrics import defined_mean, icc
from dpg_tf.faces.mesh import ibug68
from dpg_tf.inference.sequences import state_ids
from dpg_tf.labels import au_columns
from dpg_tf.models.runner import open_runner
from dpg_tf.quiet import load_tensorflow
from dpg_tf.simulate import corpus
from dpg_tf.simulate.occluders import occlude, without_hidden
from dpg_tf.training.examples import Examples
from dpg_tf.training.features import Features, write_features
from dpg_tf.training.frames import mesh_in_crop
from dpg_tf.training.job import Options

if TYPE_CHECKING:
    from dpg_tf.simulate.corpus import Corpus

_PEOPLE_SEED = 1000  # nobody whom the encoder has seen
_TEST_SHARE, _BOOTSTRAPS = 0.4, 200


def encode(people: Corpus, path: Path) -> tuple[Features, np.ndarray]:
    """The features of every frame and then of its covered copy, and which AUs those hide."""
    runner, subjects = open_runner(), pd.factorize(people.table["subject"])[0]
    size, rows = runner.info.architecture.size, np.arange(len(subjects))
    covered = [
        occlude(crop, ibug68(mesh_in_crop(mesh, size, 0)), np.random.default_rng(subject))
        for crop, mesh, subject in zip(people[rows], people.meshes(rows), subjects, strict=True)
    ]
    crops, visibility = map(np.stack, zip(*covered, strict=True))
    features = np.concatenate([runner.encode(people[rows]), runner.encode(crops)])[:, None]
    write_features(path, iter([features]), features.shape)
    aus = runner.info.aus
    return Features([path]), np.isnan(without_hidden(np.zeros(len(aus)), aus, visibility))


def mean_iccs(labels: np.ndarray, predicted: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """For (2, rows, M) predictions, on the plain frames and on their covered copies."""
    cases = (
        (0, labels),
        (1, np.where(hidden, np.nan, labels)),
        (1, np.where(hidden, labels, np.nan)),
    )
    return np.array([defined_mean(icc(known, predicted[copy])) for copy, known in cases])


def main(args: argparse.Namespace) -> None:
    load_tensorflow()
    from dpg_tf.training.default import RenderedJob
    from dpg_tf.training.devices import Devices
    from dpg_tf.training.head import TrainedHead
    from dpg_tf.training.loop import fit
    from dpg_tf.training.run import variant_graphs
    from dpg_tf.training.workspace import open_workspace

    options = Options("default", settings={"head_epochs": args.epochs, "jitter": 0})
    with open_workspace(args.work, devices := Devices()) as workspace:
        if not (folder := args.work / f"people-{args.people}").is_dir():
            roles = [corpus.Role(corpus.clip)] * args.people
            corpus.render_corpus(folder, args.rig, roles, options.chosen.size, 0, [_PEOPLE_SEED])
        people = corpus.Corpus(folder)
        features, hidden = encode(people, args.work / "features.npy")
        table, job = people.table, RenderedJob(people, options, args.seed)
        both = pd.concat(
            [table, table.assign(video=table["video"] + "-covered")], ignore_index=True
        )
        subjects = pd.factorize(both["subject"])[0]
        is_test = subjects < _TEST_SHARE * args.people
        aus = au_columns(table)
        labels = table[aus].to_numpy()[is_test[: len(table)]]
        both.loc[is_test, aus] = np.nan  # the test people take no part in training
        examples = Examples(both, 0, args.seed)
        graphs = variant_graphs(job.graph_labels(table[~is_test[: len(table)]]), args.seed)

        predictions, test = {}, np.flatnonzero(is_test)
        for variant, graph in graphs.items():
            head = TrainedHead(job, graph, devices)
            path = workspace.path(f"{variant}.npz", job.key, open_runner().info.to_json())
            task = head.task(variant, examples, features, fine_tuning=False)
            fit(task, devices, path, workspace.logs(path), args.seed)
            predicted = head.predict(features, test, state_ids(both[is_test]))
            predictions[variant] = predicted.reshape(2, *labels.shape)
    report(labels, predictions, hidden[test[: len(labels)]], subjects[test[: len(labels)]])


def report(
    labels: np.ndarray, predictions: dict[str, np.ndarray], hidden: np.ndarray, subjects: np.ndarray
) -> None:
    """Each variant's mean ICC, and a 95% bootstrap interval over people of DPG's gain."""
    columns = ["Clear faces", "Covered: visible AUs", "Covered: hidden AUs"]
    figures = {name: mean_iccs(labels, values, hidden) for name, values in predictions.items()}
    people, rng, gains = (
        list(pd.Series(subjects).groupby(subjects).indices.values()),
        np.random.default_rng(0),
        [],
    )
    for drawn in rng.integers(len(people), size=(_BOOTSTRAPS, len(people))):
        rows = np.concatenate([people[person] for person in drawn])
        dpg, plain = (
            mean_iccs(labels[rows], predictions[v][:, rows], hidden[rows]) for v in ("DPG", "DPG-T")
        )
        gains.append(dpg - plain)
    figures["DPG - DPG-T, from"], figures["DPG - DPG-T, to"] = np.quantile(gains, [0.025, 0.975], 0)
    print(f"Mean ICC on {len(people)} rendered people")
    print(pd.DataFrame.from_dict(figures, "index", columns=columns).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rig", type=Path, required=True, help="a clone of github.com/ICT-VGL/ICT-FaceKit")
    add("--people", type=int, default=500, help="40%% of them are the test (default: %(default)s)")
    add("--epochs", type=float, default=20, help="of each head (default: %(default)s)")
    add("--work", type=Path, default="runs/ablation", help="for renders and checkpoints")
    add("--seed", type=int, default=0, help="default: %(default)s")
    arguments = parser.parse_args()
    sys.exit(guarded(lambda: main(arguments)))
