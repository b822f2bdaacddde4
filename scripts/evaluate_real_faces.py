"""Check a model on photographs of real people: the figures of the model card.

FOLDER holds:
  london/NNN_MOOD.jpg, london_turned/NNN_MOOD_SIDE_VIEW.jpg   the Face Research Lab London Set
  ravdess/ACTOR/EMOTION/*.jpg                                 frames of the RAVDESS videos
  openface_photos.csv                                         OpenFace's output for those
  ravdess_openface.tar.gz                                     more frames, and openface.csv
  fairface/test.tar.gz, fairface/labels.csv.gz                FairFace photos, and their groups
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from real_faces import studio, wild

from dpg_tf.cli.guard import guarded


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, help="a model folder (default: the packaged model)")
    parser.add_argument(
        "--people",
        choices=studio.HALVES,
        default="report",
        help="the half that chose the model, the other half (default), or all",
    )
    args = parser.parse_args()
    folder = args.folder.resolve()
    print(studio.figures(folder, args.people, args.model).round(3).to_string(na_rep=""), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        video, photos = Path(scratch, "video"), Path(scratch, "photos")
        shutil.unpack_archive(folder / "ravdess_openface.tar.gz", video, filter="data")
        shutil.unpack_archive(folder / "fairface" / "test.tar.gz", photos, filter="data")
        labels = folder / "fairface" / "labels.csv.gz"
        agreement = studio.against_openface_video(video, args.model)
        for table in (agreement, *wild.figures(photos, labels, args.model)):
            print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    raise SystemExit(guarded(main))
