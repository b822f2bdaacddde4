"""The suites of scripts/benchmark.py. Each module has `run(work: Path) -> Iterator[Result]`."""
