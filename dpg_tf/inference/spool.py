"""Holds a recording's measurements on disk until its end, when it is known whose they are."""

import pickle
import tempfile
from collections.abc import Generator, Iterable

from dpg_tf.faces.frame import IncompleteVideoError

_IN_MEMORY = 8 * 2**20


def spooled[T](items: Iterable[T]) -> Generator[T]:
    """The same items, once the last has been made. The file has no name, so it cannot be left."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        count, damage = 0, None
        try:
            for item in items:
                pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
                count += 1
        except IncompleteVideoError as error:  # the frames before it are good
            damage = error
        file.seek(0)
        for _ in range(count):
            yield pickle.load(file)
    if damage:
        raise damage
