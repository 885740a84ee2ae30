"""The other tools' versions of each problem. Each runs in a process of its own: see worker.py."""

from bench.cases import Problem


def peers_for(problem: Problem, backend: str) -> list[str]:
    """The packages that can do a problem on a back end's device. `with_NAME.py` drives each."""
    if backend != "omp":
        return ["jax"] if backend == "cuda" else []
    if problem.kind != "flow":
        return ["devito", "pystencils"]
    return ["lbmpy"] if problem.storage == "real" else []
