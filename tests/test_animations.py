""".gif and .apng files, against Pillow, and `run --watch`."""

import os
import re
import resource
import signal
import subprocess
import termios

import numpy as np
import pytest
from harness import STENCILC
from PIL import Image, ImageSequence

REF = ("--backend", "ref")
FILM = """
    grid 61, 40 periodic X
    param frames = 4
    field u = sin(x / 5) * y
    proc shoot(path) { write path u with scale = 3, lic = [y, u], hide = x < 4, time = total(u) }
    run {
      for n in 1..frames {
        u = u[-7, 0] + 1
        shoot("a.gif"); shoot("a.apng"); shoot("{n}.png")
      }
    }
"""


def frames(path):
    with Image.open(path) as film:
        assert film.info["loop"] == 0
        return [np.asarray(frame.convert("RGB")).astype(int) for frame in ImageSequence.Iterator(film)]


def assert_films_show(folder, count):
    stills = [np.asarray(Image.open(folder / f"{n + 1}.png")) for n in range(count)]
    assert np.array_equal(frames(folder / "a.apng"), stills)
    Image.open(folder / "a.apng").verify()
    error = abs(np.array(frames(folder / "a.gif")) - stills)
    assert error.mean() < 1 and error.max() < 40


def test_a_frame_per_write_and_afresh_in_each_run(box):
    for count in 4, 1:
        box.run(FILM, "--set", f"frames={count}", *REF)
        assert_films_show(box.path, count)


def test_gif_keeps_few_colours_exactly_through_many_code_tables(box):
    spec = """
        grid 301, 199
        let c = floor([random(1), random(2), random(3)] * 6) / 5
        run {
          write "a.gif" c with scale = 1, fps = 8
          write "a.apng" c with fps = 8
          write "a.png" c with scale = 1
        }
    """
    box.run(spec, *REF)
    assert np.array_equal(frames(box / "a.gif")[0], Image.open(box / "a.png"))
    assert [Image.open(box / name).info["duration"] for name in ("a.gif", "a.apng")] == [120, 125]


@pytest.mark.parametrize("name", ["a.gif", "a.apng"])
def test_full_disk_leaves_the_earlier_frames(box, name):
    spec = box.spec(f'grid 50, 50; param n = 2; run {{ for i in 1..n {{ write "{name}" r = random(i) }} }}')
    box.run(spec, *REF)
    whole = (box / name).read_bytes()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) + 100,) * 2)

    command = [STENCILC, "run", spec, "--set", "n=5", *REF]
    done = subprocess.run(
        command, cwd=box.path, preexec_fn=limit, capture_output=True, text=True, check=False
    )
    assert done.returncode == 3 and f"cannot write {name}" in done.stderr
    assert (box / name).read_bytes() == whole


def test_resumed_films_equal_unbroken_ones(box):
    box.run(FILM, "-o", "whole", *REF)
    (box / "out/3.png").mkdir(parents=True)
    box.run(FILM, "-o", "out", "--checkpoint", "saved", "--checkpoint-every", "1e-9", *REF, status=3)
    (box / "out/3.png").rmdir()
    assert len(frames(box / "out/a.gif")) == len(frames(box / "out/a.apng")) == 3
    box.run(FILM, "-o", "out", "--resume", "saved", *REF)
    for name in "a.gif", "a.apng":
        assert (box / "out" / name).read_bytes() == (box / "whole" / name).read_bytes()


@pytest.mark.parametrize(
    ("writes", "message"),
    [
        ('for n in 1..2 { write "a.gif" u with scale = n }', "but the earlier ones have"),
        ('write "a.apng" u with fps = 0', "`fps` must be from 0.01 to 100"),
        ('write "a.png" u with fps = 5', "only for a .gif or .apng"),
        ('write "a.gif" c = [u, u, u] with scale = 200', "a GIF has at most 65535 along a side"),
    ],
)
def test_refused(box, writes, message):
    assert message in box.run(f"grid 400, 2; field u; run {{ {writes} }}", *REF, status=2).stderr


WATCHED = """
    grid 8, 4
    run { for n in 0..2 { write "a.png" c = [x < 4, y > 2, n == 2]; print "line {n}" } }
"""


def screen_of(output):
    """The lines that a terminal is left with. Colours stay in them as they were sent."""
    lines, row = [""], 0
    for up, erase, newline, text in re.findall(
        r"\033\[(\d+)A|\033\[(J)|(\r\n)|\r|((?:[^\033\r]|\033\[[\d;]*[mK])+)", output
    ):
        row += bool(newline) - int(up or 0)
        lines = [*lines, ""][: row if erase else max(row + 1, len(lines))] + [""] * bool(erase)
        if text:
            lines[row] = text.replace("\033[K", "")
    return lines


def test_watch_redraws_in_place_below_what_is_printed(box):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (9, 41))
    command = [STENCILC, "run", box.spec(WATCHED), "--watch", "--quiet", *REF]
    environment = {**os.environ, "TERM": "xterm", "COLORTERM": "truecolor"}
    output = b""
    with subprocess.Popen(command, cwd=box.path, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                output += terminal.read(65536)
    assert process.returncode == 0 and output.count(b"c from 0 to 1, in a.png") >= 3
    lines = screen_of(output.decode())
    assert lines[:3] == ["line 0", "line 1", "line 2"] and lines[9:] == ["c from 0 to 1, in a.png", ""]
    colors = np.array([re.findall(r"38;2;(\d+);(\d+);(\d+)m", line) for line in lines[3:9]], int)
    assert np.array_equal(colors, 255 * np.array([[[x < 12, y < 3, 1] for x in range(24)] for y in range(6)]))


def test_watch_leaves_only_the_last_picture_in_a_log(box):
    done = box.run(WATCHED, "--watch", *REF, env={"COLORTERM": ""})
    assert (
        done.stderr.count("in a.png") == 1 and "\033[38;5;231m" in done.stderr and "\033" not in done.stdout
    )
    assert "writes none" in box.run('grid 4; run { write "a.npy" x }', "--watch", *REF, status=2).stderr
