"""What every command and script does around its job: quiet frameworks and plain errors."""

import logging
import os
import sys
from collections.abc import Callable

from dpg_tf.errors import DpgError, describe_error
from dpg_tf.quiet import hiding_banners, silenced


def guarded(job: Callable[[], int | None]) -> int:
    """Run `job`, showing the package's log, and return the exit status."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # on small crops, more threads only spin
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes nearly all the memory
    log, handler = logging.getLogger("dpg_tf"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    log.propagate = False  # absl adds a root handler, which would repeat each line
    try:
        from dpg_tf.faces.lite import start_litert  # not for `dpg --help`

        with hiding_banners():
            with silenced():
                start_litert()
            return job() or 0
    except (DpgError, OSError) as error:
        print(f"error: {describe_error(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
