"""From a study's prediction tables to its results."""
