"""What each AU looks like, in a line for the coder."""

from collections.abc import Iterable

from dpg_tf.aus import au_number, describe

_LOOKS = {
    1: "The inner ends of the brows rise; the middle of the forehead wrinkles.",
    2: "The outer ends of the brows rise and arch; the sides of the forehead wrinkle.",
    4: "The brows drop and draw together, with upright furrows between them.",
    5: "The upper lids lift and show more of the iris, or white above it.",
    6: "The cheeks rise and narrow the eyes; crow's feet appear.",
    7: "The lids tighten and the lower lid rises, while the cheeks stay down.",
    9: "The skin along the nose is pulled up and wrinkles across its bridge.",
    10: "The upper lip lifts and squares; the furrows beside the nostrils deepen.",
    11: "The middle of the furrow from nose to mouth deepens.",
    12: "The lip corners pull up and outwards, as in a smile.",
    13: "The lip corners pull sharply up, and the cheeks puff.",
    14: "The lip corners tighten and pull inwards, with dimples beside them.",
    15: "The lip corners pull down.",
    16: "The lower lip pulls down and may bare the lower teeth.",
    17: "The chin pushes the lower lip up, and its skin puckers.",
    18: "The lips push forward and gather into a small round shape, as for a kiss.",
    20: "The lips stretch sideways, flat and wide, with no lift at the corners.",
    22: 'The lips turn outwards like a funnel, as when saying "flirt".',
    23: "The lips tighten and look thinner.",
    24: "The lips press together, with no push from the chin.",
    25: "The lips are apart, whether or not the teeth are.",
    26: "The jaw hangs relaxed, so that the teeth are apart.",
    27: "The jaw is pulled down and the mouth stretched wide open.",
    28: "The lips are sucked in over the teeth, and their red disappears.",
    43: "The upper lids droop, or stay shut.",
    45: "How far the eyes are shut: 0 is open and 5 is closed.",
}


def describe_units(aus: Iterable[str]) -> list[dict[str, str]]:
    return [
        {"au": au, "name": describe(au)[len(au) + 1 :], "look": _LOOKS.get(au_number(au), "")}
        for au in aus
    ]
