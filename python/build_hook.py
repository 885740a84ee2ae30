"""Builds libstencil and the stencilc command into the wheel."""

import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if subprocess.run(["make", "-s", "BUILD=build", "all"], cwd=self.root, check=False).returncode:
            raise RuntimeError(
                "libstencil did not build. It needs make, gcc, flex, bison and the headers of libpng, "
                "giflib, Nettle and OpenCL; on Debian or Ubuntu: apt install make gcc libc6-dev flex bison "
                "libpng-dev libgif-dev nettle-dev opencl-c-headers"
            )
        built = Path(self.root, "build")
        build_data["force_include"][str(built / "libstencil.so")] = "stencilc/libstencil.so"
        build_data["shared_scripts"][str(built / "stencilc")] = "stencilc"
        for plugin in built.glob("libstencil_*.so"):  # for MPI; the library and the command each look for it
            build_data["force_include"][str(plugin)] = f"stencilc/{plugin.name}"
            build_data["shared_data"][str(plugin)] = f"lib/{plugin.name}"
        # ctypes suits any Python, so only the platform is named.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
