"""The Python package as a guest: beside other CUDA libraries, OpenMP runtimes, MPI's threads and fork."""

import sys
import textwrap

import pytest
from harness import BUILD, ROOT, execute
from launcher import mpirun

pytestmark = pytest.mark.unsanitized  # Python cannot load that build

PRELUDE = '''
import ctypes, os, sys, threading
import numpy as np
SPEC = """
    grid 700, 500 periodic X, Y
    field u = ix
    kernel step { u = u[1, 0] + 1 }
    proc tell() { step(); print "done" }
"""
'''


def python(box, script, *launcher, **env):
    box.write("script.py", PRELUDE + textwrap.dedent(script))
    env = {"PYTHONPATH": ROOT / "python", "STENCIL_LIBRARY": BUILD / "libstencil.so", **env}
    return execute(*launcher, sys.executable, "script.py", cwd=box.path, env=env).stdout


# ---- CUDA's current context

KEEPS_CONTEXT = """
    import stencilc
    from stencilc import _library as c
    driver = ctypes.CDLL("libcuda.so.1")
    def current():
        context = ctypes.c_void_p()
        assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value
    def use_everything(own):
        # The package runs most calls in another thread, so these go to C as a program in C would.
        seen, program, handle, view = [], ctypes.c_void_p(), ctypes.c_void_p(), c.RawView()
        tell = c.LineCallback(lambda _, line: seen.append(current()))
        options = c.Options(backend=b"cuda", has_device=True, device=DEVICE, print=tell)
        options.allow_non_finite = True  # the mock runs no search for NaNs
        values = np.zeros(700 * 500)
        for name, *arguments in [
            ("compile_string", ctypes.byref(program), SPEC.encode(), None, None),
            ("create", ctypes.byref(handle), program, options),
            ("call", handle, b"tell", 2),
            ("write_field", handle, b"u", 2, values.ctypes, values.size),
            ("read_field", handle, b"u", 2, values.ctypes, values.size),
            ("view_field", handle, b"u", 0, view),
        ]:
            c.checked(getattr(c.library, f"stencil_{name}"), *arguments)
            seen.append(current())
        c.library.stencil_destroy(handle)
        seen.append(current())
        with stencilc.Simulation(text=SPEC, backend="cuda", device=DEVICE) as sim:
            sim.u = sim.u
            seen.append(current())
        assert seen + [current()] == [own] * 11, (seen, own)
        return sim
    assert driver.cuInit(0) == 0
    use_everything(None)
    own = ctypes.c_void_p()
    assert MAKE == 0 and driver.cuCtxSetCurrent(own) == 0
    use_everything(own.value)
"""


@pytest.mark.gpu
def test_the_callers_cuda_context_stays_current(box, pytestconfig, request):
    """One real card has no second primary context, so there the caller makes one of its own."""
    if pytestconfig.option.gpu:
        device, make, env = "0", "driver.cuCtxCreate_v2(ctypes.byref(own), 0, 0)", {}
    else:
        device, make = "1", "driver.cuDevicePrimaryCtxRetain(ctypes.byref(own), 0)"
        env = request.getfixturevalue("mock_cuda")
    python(box, KEEPS_CONTEXT.replace("DEVICE", device).replace("MAKE", make), **env)


def test_a_view_names_its_card_to_dlpack(box, mock_cuda):
    script = """
        import stencilc
        from stencilc._view import _capsule_pointer
        view = stencilc.Simulation(text=SPEC, backend="cuda", device=1).view("u")
        for name, offset, version in [(b"dltensor", 0, None), (b"dltensor_versioned", 32, (1, 0))]:
            capsule = view.__dlpack__(stream=1, max_version=version)
            tensor = _capsule_pointer(capsule, name) + offset
            assert ctypes.c_void_p.from_address(tensor).value == view.__cuda_array_interface__["data"][0]
            print(view.__dlpack_device__(), (ctypes.c_int32 * 3).from_address(tensor + 8)[:])
        for options in ({"copy": True}, {"dl_device": (1, 0)}):
            try:
                view.__dlpack__(**options)
            except BufferError:
                print("refused")
    """
    assert python(box, script, **mock_cuda) == "(2, 1) [2, 1, 2]\n" * 2 + "refused\n" * 2


def test_a_gpu_that_is_passed_over_is_a_warning(box, mock_cuda):
    script = """
        import stencilc, warnings
        with warnings.catch_warnings(record=True) as caught:
            sim = stencilc.Simulation(text=SPEC, grid=(4, 4))
            sim.reset()
        (warning,) = caught
        print(warning.category.__name__, os.path.basename(warning.filename), warning.message)
    """
    printed = python(box, script, **mock_cuda, MOCK_CUDA_VERSION=11080)
    assert printed.startswith("StencilWarning script.py CUDA is not used: NVRTC")


# ---- Threads and processes


def test_binding_pins_only_the_threads_that_run_kernels(box):
    script = """
        before = os.sched_getaffinity(0)
        import stencilc
        tell = lambda line: print(len(os.sched_getaffinity(0)))
        sim = stencilc.Simulation(text=SPEC, backend="omp", threads=2, on_print=tell)
        sim.u = 1
        sim.call("tell")
        print(os.sched_getaffinity(0) == before)
    """
    assert python(box, script, OMP_PROC_BIND="true") == "1\nTrue\n"


@pytest.mark.gpu
def test_a_forked_child_is_told_what_it_cannot_do(box, backend):
    script = f"""
        import signal, stencilc
        def attempt(action):
            try:
                action()
                print("done", flush=True)
            except stencilc.StencilError as error:
                print("forked" if "was forked" in str(error) else error, flush=True)
        new = lambda: stencilc.Simulation(text=SPEC + "field v", backend="{backend.name}", threads=2)
        def use(sim):
            sim.v = 1  # which allocates it, on all threads
            sim.advance(1)
        sim = new()
        use(sim)
        if os.fork() == 0:
            signal.alarm(30)
            for action in (lambda: sim.advance(1), sim.reset, lambda: use(sim), lambda: sim.u):
                attempt(action)
            attempt(lambda: use(new()))
            sim.close()
            os._exit(0)
        assert os.wait()[1] == 0
        sim.advance(1)
        print(sim.u[0, 0])
    """
    on_cpu = "done" if backend.name == "omp" else "forked"
    assert python(box, script).split() == ["forked"] * 3 + [on_cpu] * 2 + ["4.0"]


# mpi4py's few parts that are used, on the real MPI.
MPI4PY = """
    import ctypes, os
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    level, THREAD_SERIALIZED = ctypes.c_int(), 2
    mpi.MPI_Init_thread(None, None, int(os.environ["LEVEL"]), ctypes.byref(level))
    Query_thread, Is_initialized, Is_finalized = lambda: level.value, lambda: True, lambda: False
    class COMM_WORLD:
        py2f = lambda: 0
"""


@pytest.mark.parametrize(("level", "printed"), [(1, "True refused refused"), (2, "False done done")])
def test_mpi_is_called_only_from_threads_that_it_allows(box, level, printed):
    box.write("mpi4py/MPI.py", MPI4PY)
    box.write("mpi4py/__init__.py", "")
    script = """
        import stencilc
        from concurrent.futures import ThreadPoolExecutor
        from mpi4py import MPI
        seen = []
        tell = lambda line: seen.append(threading.current_thread() is threading.main_thread())
        options = dict(grid=(4, 4), backend="ref", comm=MPI.COMM_WORLD, on_print=tell)
        new = lambda: stencilc.Simulation(text=SPEC, **options)
        sim = new()
        sim.reset()
        sim.call("tell")
        for action in (lambda: sim.advance(1), lambda: new().close()):
            error = ThreadPoolExecutor(1).submit(action).exception()
            seen.append("refused" if "MPI_THREAD_SERIALIZED" in str(error) else error or "done")
        if sim.slab("u").start == 0:
            print(*seen)
        sim.close()
        MPI.mpi.MPI_Finalize()
    """
    assert python(box, script, *mpirun(2), LEVEL=level) == printed + "\n"
