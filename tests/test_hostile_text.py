"""A spec's names, strings and paths stay data to the shell, printf, compilers and file formats."""

import csv
import json
import stat
from xml.etree import ElementTree

import pytest
from harness import BUILD, ROOT, execute

# Each part would do something in a shell, in printf, in C, in XML, in JSON or in CSV.
NASTY = """a b;touch hit1 $(touch hit2)`touch hit3`%s%n%99999d"'<&]]>,é\\ ??= *"""
QUOTED = NASTY.replace("\\", "\\\\").replace('"', '\\"')
FOLDER = f"{NASTY}/\n#error injected\n*/ {NASTY}\\"
SPEC = f"""
    grid 4 periodic X
    field ρ = ix  # */ \\
    kernel step {{ ρ = ρ[1] }}  # ??/
    run {{
      for n in 1..2 {{ step(); write "{QUOTED}_{{n}}.vti" ρ; record "{QUOTED}.csv" n, ω = total(ρ) }}
      print "{QUOTED} */ {{total(ρ)}}"
      expect total(ρ) == 0, "{QUOTED}\\n#error injected"
    }}
"""


def assert_nothing_ran(box):
    assert not list(box.path.rglob("hit?"))


@pytest.mark.gpu
def test_a_run_passes_them_through_untouched(box, backend):
    spec = box.write(f"{FOLDER}/{NASTY}.stencil", SPEC)
    options = (
        "-o",
        FOLDER,
        "--checkpoint",
        NASTY + "%",
        "--checkpoint-every",
        "1e-9",
        "--json",
        *backend.options,
    )
    env = {"XDG_CACHE_HOME": box / (NASTY + " cache")} if backend.name == "omp" else {}
    for resuming in ((), ("--resume", NASTY + "%")):
        report = json.loads(box.run(spec, *options, *resuming, env=env, status=1).stdout)
        assert report["spec"] == NASTY and report["printed"] == [f"{NASTY} */ 6"]
        assert f"expect failed: {NASTY}\n#error injected" in report["error"]
        frames = [
            entry.get("file") for entry in ElementTree.parse(box / FOLDER / f"{NASTY}.pvd").iter("DataSet")
        ]
        assert frames == [f"{NASTY}_1.vti", f"{NASTY}_2.vti"]
        with (box / FOLDER / f"{NASTY}.csv").open(encoding="utf-8", newline="") as stream:
            assert list(csv.reader(stream)) == [["n", "ω"], ["1", "6"], ["2", "6"]]
    assert_nothing_ran(box)


def test_generated_code_holds_them_as_data(box):
    box.stencilc("gen", box.write(f"{FOLDER}/{NASTY}.stencil", SPEC), "-o", "out")
    sources = sorted((box / "out").glob("*.c"))
    assert len(sources) == 2
    execute(
        "gcc",
        "-std=c11",
        "-fopenmp",
        "-Wall",
        "-Werror",
        "-fsyntax-only",
        f"-I{ROOT}",
        f"-I{ROOT}/include",
        *sources,
    )
    assert_nothing_ran(box)


@pytest.mark.parametrize("form", ["s", "n", "99999999d", ".99999999f", "*d", "1$d", "lld", "%"])
def test_a_format_is_checked_before_printf_sees_it(box, form):
    message = box.stencilc("check", box.spec(f'param a = 1\nrun {{ print "{{a:{form}}}" }}'), status=2).stderr
    assert "format" in message


def test_a_cache_that_others_can_write_is_made_private(box):
    (box / "cache/stencilc").mkdir(parents=True)
    (box / "cache/stencilc").chmod(0o777)
    box.run("grid 4; field u = 1; run {}", "--backend", "omp", env={"XDG_CACHE_HOME": box / "cache"})
    assert stat.S_IMODE((box / "cache/stencilc").stat().st_mode) == 0o700


@pytest.mark.unsanitized  # without optimisation, flex keeps an exit that nothing calls
def test_the_library_calls_no_shell_and_never_exits():
    called = set(execute("nm", "--undefined-only", BUILD / "libstencil.a").stdout.split())
    assert "posix_spawnp" in called
    assert not called & {"system", "popen", "wordexp", "exit", "_exit", "quick_exit", "abort"}
