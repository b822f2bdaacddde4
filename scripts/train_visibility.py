"""Rebuild the face pipeline's visibility network, in about ten minutes after the rendering.

It takes the inputs of train_default.py, and shares its work folder. fairface_visibility.csv says
which photos have a covered part: DINOv2 ranked them, and a model judged the top ones.

example:
  python scripts/train_visibility.py --rig ICT-FaceKit --photos fairface/train
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from real_faces.wild import VISIBILITY

from dpg_tf.cli.guard import guarded
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.quiet import load_tensorflow

STEPS = 5000


@crop_job()
def main(args: argparse.Namespace) -> None:
    load_tensorflow()
    from dpg_tf.data.crops import load_crops
    from dpg_tf.files import atomic_file, require_vacant
    from dpg_tf.models.store import write_litert
    from dpg_tf.training.default import SCRIPTS, rendered_people
    from dpg_tf.training.devices import Devices
    from dpg_tf.training.loop import fit
    from dpg_tf.training.recipes import DEFAULT
    from dpg_tf.training.unlabelled import footage_table
    from dpg_tf.training.visibility import build_visibility, visibility_pools, visibility_task
    from dpg_tf.training.workspace import open_workspace

    require_vacant(args.out)
    table = footage_table(args.photos)
    names = [f"train/{Path(photo).name}" for photo in table["video"]]
    labels = pd.read_csv(VISIBILITY, index_col="file").reindex(names)
    with open_workspace(args.work, devices := Devices()) as workspace:
        photos = load_crops(table, DEFAULT.size, DEFAULT.border)
        people = rendered_people(args.rig, photos, SCRIPTS, DEFAULT, args.seed, args.work)
        with devices.building([args.seed]):
            model = build_visibility(pretrained=True)
        task = visibility_task(model, visibility_pools(photos, labels, people), STEPS)
        checkpoint = workspace.path("Visibility.npz", people.key, labels.to_csv(), STEPS)
        fit(task, devices, checkpoint, workspace.logs(checkpoint), args.seed)
    with atomic_file(args.out) as draft:
        write_litert(draft, model, model.input_shape[1:])
    print(f"Copy {args.out} to dpg_tf/faces/weights/.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rig", type=Path, required=True, help="a clone of github.com/ICT-VGL/ICT-FaceKit")
    add("--photos", type=Path, required=True, help="the folder of FairFace's training photos")
    add("--out", type=Path, default="runs/visibility.tflite", help="default: %(default)s")
    add("--work", type=Path, default="runs/default-work", help="for renders and checkpoints")
    add("--seed", type=int, default=1, help="default: %(default)s")
    arguments = parser.parse_args()
    sys.exit(guarded(lambda: main(arguments)))
