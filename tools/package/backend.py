"""The build backend behind `pip install`. It has ./dev do the work."""

import os
import re
import subprocess
import sys
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's isolation is for this interpreter, not for those of the build.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["ONNX_OPT_PYTHON"] = "{}.{}".format(*sys.version_info)
    is_fresh = not Path("bazel-bin").is_symlink()
    try:
        wheel = subprocess.check_output(["./dev", "wheel", wheel_directory], env=environment)
    finally:
        # pip's clones are gone in a moment; their server and outputs would stay.
        if is_fresh:
            subprocess.call(["./dev", "bazel", "clean", "--expunge"], env=environment)
    return Path(os.fsdecode(wheel).strip()).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Of the committed files."""
    (version,) = re.findall(r"ONNX_OPT_VERSION=\W*([\d.]+)", Path("tools/BUILD").read_text())
    name = f"onnx_opt-{version}"
    info = f"{name}/PKG-INFO:Metadata-Version: 2.1\nName: onnx-opt\nVersion: {version}\n"
    target = Path(sdist_directory, f"{name}.tar.gz")
    archive = ["git", "archive", f"--prefix={name}/", f"--add-virtual-file={info}"]
    subprocess.check_call([*archive, f"--output={target}", "HEAD"])
    return target.name
