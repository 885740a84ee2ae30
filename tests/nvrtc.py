"""Compiles CUDA with NVRTC, which needs no GPU. As a program, it fails if the machine has no NVRTC."""

import contextlib
import ctypes
import functools


@functools.cache
def library():
    for version in ("13", "12", "11.2"):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(f"libnvrtc.so.{version}")
    raise OSError("NVRTC was not found: run `make deps test`")


def output(program, kind):
    size = ctypes.c_size_t()
    getattr(library(), f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    getattr(library(), f"nvrtcGet{kind}")(program, text)
    return text.value.decode()


def compile_to_ptx(source):
    """Compiles down to Hopper's machine code, allowing no warning, and gives the PTX made on the way."""
    program = ctypes.c_void_p()
    assert (
        library().nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"test.cu", 0, None, None) == 0
    )
    try:
        options = (ctypes.c_char_p * 2)(b"--gpu-architecture=sm_90", b"--fmad=false")
        status = library().nvrtcCompileProgram(program, len(options), options)
        log = output(program, "ProgramLog")
        assert status == 0 and not log.strip(), log
        return output(program, "PTX")
    finally:
        library().nvrtcDestroyProgram(ctypes.byref(program))


if __name__ == "__main__":
    library()
