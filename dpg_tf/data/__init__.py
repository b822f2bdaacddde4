"""The label table, the readers of DISFA and BP4D, face crops and landmark shapes."""

from pathlib import Path

SAMPLE = Path(__file__).parents[1] / "sample"
