"""How to serve exported versions with Docker. saved_models/ says the same for docker compose."""

import shlex
from pathlib import Path

from dpg_tf.serving.transport import DEFAULT_NAME

IMAGE = "tensorflow/serving:2.21.0"
PLATFORM = "linux/amd64"  # the image has no other, so Docker on ARM emulates it

# Each version carries the configuration, so an export writes nothing outside its own folder.
CONFIG_FILE = Path("assets.extra", "models.config")
_BASE = f"/models/{DEFAULT_NAME}"
SERVER_CONFIG = f"""model_config_list {{
  config {{
    name: "{DEFAULT_NAME}"
    base_path: "{_BASE}"
    model_platform: "tensorflow"
    # A client keeps to the version that it began on, whatever is exported meanwhile.
    model_version_policy {{ all {{}} }}
  }}
}}
"""


def docker_command(version: Path) -> str:
    """The shell command that serves the folder `version` and all beside it, to this machine."""
    volume = shlex.quote(f"{version.parent.resolve()}:{_BASE}:ro")
    return (
        f"docker run --rm --platform {PLATFORM} -p 127.0.0.1:8500:8500 -p 127.0.0.1:8501:8501 "
        f"-v {volume} {IMAGE} --model_config_file={_BASE}/{version.name}/{CONFIG_FILE.as_posix()}"
    )
