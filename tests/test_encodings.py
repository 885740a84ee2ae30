"""Text in each encoding that is read, decoded in pieces that may end anywhere."""

import numpy as np
import pytest

REF = ("--backend", "ref", "--quiet")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_long_tables_lose_nothing_between_pieces(box, encoding):
    """Lines of random lengths put each kind of character, and each line end, across some piece's edge."""
    random = np.random.default_rng(3)
    values = random.integers(-9, 10**6, 30000)
    ends = random.choice(["\n", "\r\n", "\r", " # ω€\U0001f600\r\n"], len(values))
    rows = "".join(f"{value}{end}" for value, end in zip(values, ends, strict=True)).replace("-", "\u2212")
    text = "\ufeff# " + "\U0001f600" * 20000 + "\r\n" + rows
    spec = f'grid {len(values)}; field u = load("u.csv"); run {{ u += 0 }}'
    box.write("u.csv", text.encode(encoding))
    assert box.fields(spec, "u", *REF)[0].tolist() == values.tolist()
    box.write("u.csv", (text + "oops").encode(encoding))
    assert f"line {len(values) + 2}, column 1: 'oops'" in box.run(spec, *REF, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_not_guessed(box, encoding):
    advice = "as UTF-8, or as UTF-16 with a byte-order mark"
    box.write("u.csv", "1\n2\n".encode(encoding))
    assert advice in box.run('grid 2; field u = load("u.csv"); run { u += 0 }', *REF, status=2).stderr
    assert advice in box.stencilc("check", box.write("a.stencil", "grid 2".encode(encoding)), status=2).stderr
