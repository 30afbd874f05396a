"""A stand-in for `popc`. It compiles codelets for the host, with a list of their fields."""

import os
import re
import subprocess
import sys
from pathlib import Path

FIELD = re.compile(r"^  (?:(Input|Output|InOut)<Vector<(\w+)>>|unsigned) ([\w, ]+);", re.M)
VERTEX = re.compile(r"^class (\w+) : public MultiVertex \{(.*?)^\};", re.M | re.S)


def entries(text):
    (namespace,) = re.findall(r"^namespace (\w+) \{", text, re.M)
    for name, body in VERTEX.findall(text):
        for argument in re.findall(rf"^template class {name}<(\w+)>;", text, re.M) or [""]:
            words, statements = [], ""
            for kind, element, fields in FIELD.findall(body):
                for field in fields.split(", "):
                    target, part = (f"{field}.buffer", "") if kind else (field, ".size")
                    statements += f"v.{target} = buffers[{len(words)}]{part}; "
                    element = argument if element == "T" else element or "unsigned"
                    words.append(f"{field} {kind or 'number'} {element}")
            full = f"{namespace}::{name}" + (argument and f"<{argument}>")
            yield (
                f'{{"{full}", "{" ".join(words)}", [](const stand_in::Buffer* buffers, unsigned w) '
                f"{{ {full} v; {statements} v.compute(w); }}}},\n"
            )


if __name__ == "__main__":
    *_, source, _, output = sys.argv
    listed = "".join(entries(Path(source).read_text()))
    text = f'#include "{source}"\nextern const stand_in::Codelet codelets[] = {{{listed} {{}}}};'
    flags = "-std=c++14 -O1 -ffp-contract=off -Wall -Wextra -Werror -fPIC -shared -xc++ -"
    command = [os.environ.get("CXX", "g++"), *flags.split(), "-o", output, "-lpoplar"]
    sys.exit(subprocess.run(command, input=text, text=True).returncode)
