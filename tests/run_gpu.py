"""Runs the tests marked `gpu`, a share on each core. Arguments go to pytest, which needs no plug-in here."""

import os
import re
import subprocess
import sys
import tempfile

from harness import ROOT, STENCILC, concurrently, execute

NOTHING_SELECTED = 5  # pytest's status for an empty share


def require_gpus():
    backends = {entry["backend"]: entry for entry in execute(STENCILC, "devices", "--json").json["backends"]}
    for name in ("cuda", "opencl"):
        gpus = [device["name"] for device in backends[name]["devices"] if device["is_gpu"]]
        if not gpus:
            sys.exit(f"no GPU for {name}: {backends[name]['reason'] or 'its devices are not GPUs'}")
        print(f"{name}: {gpus[0]}", flush=True)


def main():
    require_gpus()
    shares = min(len(os.sched_getaffinity(0)), 16)
    with tempfile.TemporaryDirectory() as folder:

        def run_share(number):
            options = [f"--share={number}/{shares}", f"--basetemp={folder}/{number}", *sys.argv[1:]]
            command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--gpu", *options]
            # Most of the time goes into creating CUDA contexts, which is quicker with fewer channels.
            env = {"STENCIL_TEST_CACHE": f"{folder}/cache", "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
            return subprocess.run(
                command, cwd=ROOT, env={**os.environ, **env}, capture_output=True, text=True, check=False
            )

        results = concurrently(run_share, range(shares))

    passed = failed = 0
    for result in results:
        counts = re.search(r"^(\d+) passed, (\d+) failed\n\Z", result.stdout, re.MULTILINE)
        passed += int(counts[1]) if counts else 0
        print(*re.findall(r"(?m)^SKIPPED .*\n", result.stdout), sep="", end="")
        if result.returncode not in (0, NOTHING_SELECTED):
            print(result.stdout + result.stderr)
            failed += max(1, int(counts[2]) if counts else 0)
    print(f"{passed} passed, {failed} failed")
    return failed > 0 or passed == 0


if __name__ == "__main__":
    sys.exit(main())
