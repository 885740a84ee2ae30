"""Runs the libFuzzer targets of fuzz/. As a script, it shares the minutes that it is given among them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import meshes
import numpy as np
from harness import INSTRUMENTED, ROOT, SPECS, sanitizer_environment
from random_specs.choices import Choices
from random_specs.generate import generate

SHARES = {"spec": 0.5, "checkpoint": 0.15, "stl": 0.15, "csv": 0.12, "npy": 0.08}
FIRST_RELEASE = ROOT / "tests/checkpoint_v1"
LIMITS = ("-max_len=3000", "-timeout=60", "-rss_limit_mb=2500")


def seeds(target, folder):
    if target == "spec":
        paths = [
            *sorted((ROOT / "tests/errors").iterdir()),
            SPECS / "heat2d.stencil",
            SPECS / "poisson.stencil",
        ]
        return [path.read_bytes() for path in paths] + [
            generate(Choices(seed)).encode() for seed in range(20)
        ]
    if target == "stl":
        cube = meshes.cuboid([0.5, 1, -1], [4, 3.5, 3])
        return [
            meshes.binary_stl(cube, b"solid"),
            meshes.ascii_stl(cube[:8]),
            meshes.binary_stl(meshes.torus(2, 1, 4, 3)),
        ]
    if target == "csv":
        texts = ("1.5,-2\n4,6e-3\n", 'Title\r\nx;y;"u"\r\n0;0;1,5\r\n1;0;2 # note\r\n', "true\tfalse\n")
        return [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16")]
    arrays = [path.read_bytes() for path in sorted(FIRST_RELEASE.glob("saved/*/*.npy"))]
    if target == "npy":
        np.save(folder / "other.npy", np.asfortranarray(np.ones((2, 3, 2), ">i2")))
        return [*arrays, (folder / "other.npy").read_bytes()]
    shutil.copytree(FIRST_RELEASE, folder, dirs_exist_ok=True)
    manifest = (FIRST_RELEASE / "saved/checkpoint.txt").read_bytes()
    return [*arrays, manifest, manifest[: manifest.rindex(b"\nend ")]]


def fuzz(target, folder, *options):
    """Gives the count of inputs tried. A finding is an AssertionError, and its input stays in the folder."""
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target, folder)):
        (corpus / f"seed{number}").write_bytes(seed)
    words = {
        word
        for path in SPECS.glob("lib/*")
        for word in re.findall(r"\b[a-z_]{3,}(?=\()|^[a-z]+ ", path.read_text(), re.M)
    }
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words) if target == "spec"))
    command = [
        INSTRUMENTED / "tests/fuzz" / target,
        *LIMITS,
        *["-dict=words"] * (target == "spec"),
        *options,
        "corpus",
    ]
    done = subprocess.run(command, cwd=folder, env=sanitizer_environment(), capture_output=True, check=False)
    log = done.stderr.decode(errors="replace")
    assert done.returncode == 0, f"{target}, in {folder}:\n{log[-6000:]}"
    return int(re.findall(r"Done (\d+) runs", log)[-1])


def main(minutes, *targets):
    for target in targets or SHARES:
        seconds = round(60 * float(minutes) * SHARES[target])
        inputs = fuzz(target, Path(INSTRUMENTED, "fuzzing", target), f"-max_total_time={seconds}")
        print(f"{target}: {inputs} inputs in {seconds} s, and no finding", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
