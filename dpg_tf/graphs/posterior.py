"""The result of `learn_graphs`, and its JSON file."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from dpg_tf.files import reading_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Diagnostics:
    """How the sampling went. A figure that the method does not have is None.

    Attributes:
        samples: the DAGs that the probabilities rest on.
        steps: the steps of each chain, burn-in included.
        acceptance_rate: the share of proposals accepted, at the posterior's own temperature.
        swap_rates: the share of exchanges accepted between neighbouring temperatures, cold to hot.
        runs: how many independent runs were compared.
        graph_disagreement: the largest total variation between one run and all runs together,
            over the most frequent graphs, with the others taken as one.
        edge_disagreement: the largest such difference in the probability of any edge.
    """

    samples: int
    steps: int | None = None
    acceptance_rate: float | None = None
    swap_rates: list[float] | None = None
    runs: int | None = None
    graph_disagreement: float | None = None
    edge_disagreement: float | None = None


@dataclass(frozen=True, eq=False)
class GraphPosterior:
    """The most probable moral graphs of a set of labels.

    Attributes:
        adjacencies: (K, M, M), symmetric 0/1 with a zero diagonal, most probable first.
        probs: (K,), normalised to sum to 1.
        coverage: the posterior mass that these K graphs hold.
        edge_probs: (M, M), the probability of each edge under the whole posterior.
        best_dag: (M, M), 1 at [parent, child], the best DAG that was drawn.
        best_log_score: its log marginal likelihood (Eq. 2), over the AUs that vary.
        aus: the names of the M nodes; None if the labels were an array.
        frame_weight: the number that multiplied every count.
        frames: the rows that were counted.
        max_parents: the most parents that an AU could have.
    """

    adjacencies: np.ndarray
    probs: np.ndarray
    coverage: float
    edge_probs: np.ndarray
    best_dag: np.ndarray
    best_log_score: float
    aus: tuple[str, ...] | None
    frame_weight: float
    frames: int
    max_parents: int
    method: str
    seed: int
    diagnostics: Diagnostics

    @property
    def names(self) -> tuple[str, ...]:
        """The AUs, or the columns' numbers if the labels had no names."""
        return self.aus or tuple(map(str, range(len(self.edge_probs))))

    def edges(self, k: int = 0) -> list[tuple[str, str]]:
        """The edges of the k-th graph, by name."""
        names = self.names
        return [(names[i], names[j]) for i, j in np.argwhere(np.triu(self.adjacencies[k]))]

    def save(self, path: str | Path) -> None:
        write_json(path, asdict(self), FORMAT_VERSION)

    @classmethod
    def load(cls, path: str | Path) -> GraphPosterior:
        """Read what `save` or `dpg graphs` wrote."""
        with reading_json(path, FORMAT_VERSION, "a graphs file") as stored:
            values = {field.name: stored[field.name] for field in fields(cls)}
            arrays = {"adjacencies": "i1", "best_dag": "i1", "probs": "f8", "edge_probs": "f8"}
            values |= {name: np.array(stored[name], kind) for name, kind in arrays.items()}
            values["aus"] = stored["aus"] and tuple(stored["aus"])
            values["diagnostics"] = Diagnostics(**stored["diagnostics"])
            return cls(**values)
