"""Write a model as the next numbered version of a SavedModel, and print that version's folder.

examples:
  dpg export --out saved_models/dpg
  dpg export runs/my-model --out saved_models/mine
"""

import argparse
import logging
import shlex
from pathlib import Path

from dpg_tf.models.info import read_info
from dpg_tf.quiet import load_tensorflow
from dpg_tf.serving.transport import DEFAULT_NAME

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", type=Path, metavar="MODEL", help="model folder (default: built-in)"
    )
    parser.add_argument(
        "--out", required=True, type=Path, metavar="BASE", help="folder of the numbered versions"
    )


def run(args: argparse.Namespace) -> None:
    read_info(args.model)  # a wrong path need not wait for TensorFlow
    load_tensorflow()
    from dpg_tf.serving.export import export_model

    print(export_model(args.model, args.out))
    log.info(
        "Serve it with:\n  docker run --rm -p 127.0.0.1:8500:8500 -p 127.0.0.1:8501:8501 "
        "-v %s -e MODEL_NAME=%s tensorflow/serving",
        shlex.quote(f"{args.out.resolve()}:/models/{DEFAULT_NAME}:ro"),
        DEFAULT_NAME,
    )
