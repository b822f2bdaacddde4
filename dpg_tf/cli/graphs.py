"""Learn which AUs depend on each other: print the most probable graphs, save them and draw them.

examples:
  dpg graphs labels.csv                       (writes labels_graphs.json and labels_graphs.png)
  dpg graphs labels.csv -o results/au.json    (and results/au.png)
  dpg graphs labels.csv --frame-weight 1 --method single-chain      (as in the paper)
"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path

from dpg_tf.manifest import open_manifest

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE.csv", help="the label table")
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        default=Path(),
        metavar="PATH",
        help="a folder, or a .json file with the .png beside it (default: the working folder)",
    )
    parser.add_argument(
        "--top-k", type=int, default=5, metavar="K", help="how many graphs to keep (default: 5)"
    )
    parser.add_argument(
        "--frame-weight",
        type=weight,
        default="auto",
        metavar="W",
        help="what one frame counts for; the default, auto, is estimated from the autocorrelation",
    )
    parser.add_argument(
        "--method",
        choices=("mh", "exact", "single-chain"),
        default="mh",
        help="replica exchange (default), exact draws for up to 16 AUs, or the paper's sampler",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that were edited, or are not ours"
    )


def weight(text: str) -> float | str:
    return text if text == "auto" else float(text)


def run(args: argparse.Namespace) -> None:
    from dpg_tf.data.table import read_table
    from dpg_tf.graphs import learn_graphs
    from dpg_tf.graphs.posterior import FORMAT_VERSION
    from dpg_tf.graphs.summary import summarise
    from dpg_tf.plots.graphs import draw_graphs

    out = args.out
    if out.suffix.lower() not in (".json", ".png"):
        out /= f"{Path(args.table.name.removesuffix('.gz')).stem}_graphs.json"
    data, picture = out.with_suffix(".json"), out.with_suffix(".png")
    table = read_table(args.table, anonymous=True)
    fields: dict[str, object] = {}
    with (  # entered first, so that a bad place fails at once
        open_manifest(data, args.overwrite) as manifest,
        manifest.replacing([picture], fields, FORMAT_VERSION) as drafts,
    ):
        posterior = learn_graphs(table, args.top_k, args.frame_weight, args.method, args.seed)
        print(summarise(posterior))
        fields |= asdict(posterior)
        draw_graphs(posterior).savefig(drafts[picture], dpi=120)
    log.info("Wrote %s and %s", data, picture)
