"""Writes the files of format-1/. Run it with release 0.1.0 installed, from any folder.

python write_0_1_0.py
"""

import shutil
from pathlib import Path

from PIL import Image

import dpg_tf
from dpg_tf.cli import main
from dpg_tf.data import SAMPLE
from dpg_tf.faces.decode import read_frames

HERE, STUDY = Path(__file__).resolve().parent, Path("/tmp/study")

if __name__ == "__main__":
    shutil.copytree(HERE.parent / "models/stored/format-1/pixels", STUDY / "model")
    (STUDY / "frames").mkdir()
    images = [frame.image for frame in read_frames(min(SAMPLE.glob("Videos_LeftCamera/*")))]
    for number, image in enumerate([images[0], images[0] * 0, images[1]]):
        Image.fromarray(image).save(STUDY / f"frames/{number}.png")
    options = ["--sequence", "--model", STUDY / "model", "--pose", "--events"]
    main(list(map(str, ["predict", STUDY / "frames", "-o", HERE / "format-1/clip.csv", *options])))
    labels = dpg_tf.read_table(SAMPLE / "labels.csv")[["AU06", "AU12", "AU25"]]
    dpg_tf.learn_graphs(labels, top_k=2, method="exact").save(HERE / "format-1/graphs.json")
    shutil.rmtree(STUDY)
