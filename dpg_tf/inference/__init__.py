"""From videos, photos and cameras to tables of AU intensities."""
