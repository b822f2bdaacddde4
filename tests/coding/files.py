"""Coding files as other programs write them, and label tables in brief."""

import pympi


def eaf(path, tiers, media="clip.mp4", origin=None):
    """By pympi. `tiers` has (start, end, value) in milliseconds, by name or (name, participant)."""
    document = pympi.Eaf()
    if media:
        document.add_linked_file(f"file:///gone/{media}", f"./{media}", "video/mp4", origin)
    for tier, annotations in tiers.items():
        name, participant = (tier, None) if isinstance(tier, str) else tier
        document.add_tier(name, part=participant)
        for annotation in annotations:
            document.add_annotation(name, *annotation)
    document.to_file(path)
    return path


def digits(table):
    """The first frame, and each AU's labels with a dot for unknown."""
    columns = table.filter(regex="^AU").items()
    text = {au: "".join("." if v != v else f"{v:.0f}" for v in own) for au, own in columns}
    return int(table["frame"].iloc[0]), text
