"""Builds replay-probe into the wheel."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GoBuild(BuildHookInterface[Any]):
    """Compiles the command from the checkout that this folder is in."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).resolve().parent.parent
        if not (checkout / "go.mod").is_file():
            raise RuntimeError("the wheel is built in a whole checkout of reel, and this is only clients/python")
        if shutil.which("go") is None:
            raise RuntimeError("building reel-replay needs Go (https://go.dev/dl); or install a wheel from make dist")
        self.output = Path(tempfile.mkdtemp())
        flags = ["-trimpath", "-buildvcs=false", f"-ldflags=-s -X main.release={self.metadata.version}"]
        subprocess.run(["go", "build", *flags, "-o", f"{self.output}/", "./cmd/replay-probe"], cwd=checkout, check=True)
        [binary] = self.output.iterdir()
        build_data["force_include"][str(binary)] = f"reel/bin/{binary.name}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.output)
