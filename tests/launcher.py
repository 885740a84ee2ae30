"""Starts the command on several ranks of this machine, and compares what runs leave behind."""

import shutil

from harness import STENCILC, execute

# Tests run side by side on few cores, perhaps as root. The last three only shorten starting and failing.
OPEN_MPI = (
    shutil.which("mpirun.openmpi") or "mpirun",
    *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet", "--stdin", "none"),
    *("--mca", "mpi_yield_when_idle", "1", "--mca", "btl_vader_single_copy_mechanism", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "odls_base_sigkill_timeout", "0"),
)
MPICH = ("mpirun.mpich",)


def mpirun(ranks, mpi=OPEN_MPI):
    return (*mpi, "-n", ranks)


def on_ranks(box, ranks, *arguments, mpi=OPEN_MPI, **keywords):
    """Takes the keywords of `execute`."""
    return execute(*mpirun(ranks, mpi), STENCILC, *arguments, cwd=box.path, **keywords)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_files(actual, expected):
    found, wanted = files_in(actual), files_in(expected)
    assert sorted(found) == sorted(wanted) and wanted
    assert [name for name in wanted if found[name] != wanted[name]] == []


class Twin:
    """A spec's run in a single process, which runs on ranks must equal in every line and file."""

    def __init__(self, box, spec, *options):
        self.box, self.spec, self.options = box, box.spec(spec), options
        shutil.rmtree(box / "alone", ignore_errors=True)
        self.alone = box.stencilc(*self.arguments("alone"), "--backend", "ref").json

    def arguments(self, folder):
        saving = ("-o", folder, "--checkpoint", f"{folder}/saved")
        return ("run", self.spec, "--json", "--quiet", "--threads", 1, *saving, *self.options)

    def check(self, ranks, *options, **keywords):
        shutil.rmtree(self.box / "shared", ignore_errors=True)
        report = on_ranks(self.box, ranks, *self.arguments("shared"), *options, **keywords).json
        assert report["ranks"] == ranks and report["printed"] == self.alone["printed"]
        assert_same_files(self.box / "shared", self.box / "alone")
        return report
