"""Write a model as the next numbered version of a SavedModel, and print that version's folder.

examples:
  dpg export --out saved_models/dpg
  dpg export runs/my-model --out saved_models/mine
"""

import argparse
import logging
from pathlib import Path

from dpg_tf.models.info import read_info
from dpg_tf.quiet import load_tensorflow
from dpg_tf.serving.docker import docker_command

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

    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # on a full disk it warns of each trace
    print(version := export_model(args.model, args.out))
    log.info("Serve it with:\n  %s", docker_command(version))
