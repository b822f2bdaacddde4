"""How much to render, and how long to train."""

from dataclasses import dataclass

from dpg_tf.models.info import Architecture


@dataclass(frozen=True)
class Plan:
    """The defaults made the packaged model. Each set of people is (people, frames of each)."""

    architecture: Architecture = Architecture("mobilenet", 112)  # noqa: RUF009 (it is frozen)
    pretrained: bool = True
    encoder_photos: tuple[int, int] = (8000, 8)
    encoder_steps: int = 14_000
    # The head learns from other people, so that it meets the encoder's errors on strangers.
    head_photos: tuple[int, int] = (1000, 8)
    head_clips: tuple[int, int] = (300, 36)
    head_steps: int = 4000
    test_photos: tuple[int, int] = (800, 5)
    seed: int = 1
