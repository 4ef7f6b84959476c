"""KenLM's 5-gram, made by its own programs.

It needs `pip install kenlm`, and `lmplz` and `build_binary` on the path. That package's source holds them:
unpack it, and with CMake and Boost run `cmake -S . -B build && cmake --build build`.
"""

import gzip
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import RESULTS, data_path

RARE = "<rare>"  # lmplz refuses a text that holds its own mark for unknown words
LAYOUTS = {"probing": ["probing"], "8-bit": ["-q", "8", "-b", "8", "-a", "22", "trie"]}  # fastest, smallest


def read(name: str) -> str:
    """A text of the public data."""
    data = data_path(name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def respelled(text: str) -> str:
    return text.replace("<unk>", RARE)


def five_gram(text: str, layout: str) -> Path:
    """The binary file, which is kept in build/results. Ends the run if KenLM's programs are missing."""
    key = hashlib.sha256(repr([text, LAYOUTS]).encode()).hexdigest()[:12]
    paths = {name: RESULTS / f"5-gram-{key}-{name}.bin" for name in LAYOUTS}
    if paths[layout].exists():
        return paths[layout]
    if not (shutil.which("lmplz") and shutil.which("build_binary")):
        print(f"skipped, as lmplz or build_binary is missing. {__doc__}")
        sys.exit()
    RESULTS.mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{line}\n" for line in respelled(text).splitlines() if line.strip())
    with tempfile.TemporaryDirectory(dir=RESULTS) as folder:
        arpa, draft = Path(folder, "model.arpa"), Path(folder, "draft")
        command = ["lmplz", "--order", "5", "--memory", "500M", "--temp_prefix", folder, "--arpa", arpa]
        subprocess.run(command, input=lines.encode(), check=True, capture_output=True)
        for name, options in LAYOUTS.items():
            subprocess.run(["build_binary", *options, arpa, draft], check=True, capture_output=True)
            draft.replace(paths[name])
    return paths[layout]
