"""The code on the pages about embedding. A block that starts with a file's name in a comment is that file."""

import re

from harness import ROOT


def blocks_of(page):
    text = (ROOT / f"docs/guide/{page}.md").read_text(encoding="utf-8")
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def write_files_of(box, *pages):
    for page in pages:
        for _, text in blocks_of(page):
            if name := re.match(r"(?://|#|!) (\S+\.\w+)\n", text):
                box.write(name[1], text)


def commands_of(page):
    """Each `sh` block, and what it prints if a plain block follows."""
    blocks = [*blocks_of(page), ("end", "")]
    return [
        (text, output if kind == "" else None)
        for (language, text), (kind, output) in zip(blocks, blocks[1:], strict=False)
        if language == "sh"
    ]
