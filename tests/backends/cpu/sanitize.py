"""Run the kernels' tests under AddressSanitizer and UndefinedBehaviorSanitizer, with g++ on Linux.

The portable code is built with 64-byte vectors, so that the sizes of AVX-512 are checked on any
processor. Arguments go to pytest.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from snnkit import _files

SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FLAGS = ["-std=c++17", "-Og", "-g1", "-fPIC", "-ffp-contract=off", "-Wno-psabi", "-pthread"]
MACROS = ["-DSNN_EXACT_MEMORY", "-DSNN_PORTABLE_BYTES=64"]


def build(folder):
    digest = f"-DSNN_SOURCE_DIGEST={_files.kernel_digest()}u"

    def compile_one(source):
        command = ["g++", *FLAGS, *SANITIZERS, *MACROS, digest, "-c", source]
        subprocess.run(command, check=True, cwd=folder)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, [p for p in _files.kernel_sources() if p.suffix == ".cpp"]))
    library = folder / "kernels.so"
    subprocess.run(["g++", "-shared", *SANITIZERS, *folder.glob("*.o"), "-o", library], check=True)
    return library


def runtime(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def main():
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            **os.environ,
            "SNNKIT_KERNELS": str(build(Path(folder))),
            "SNNKIT_CXXFLAGS": " ".join(["-Og", "-g1", *SANITIZERS]),  # for generated neurons
            "SNNKIT_CI": "1",  # so that a library which does not load fails the tests
            # Without libstdc++ beside it, the sanitizer cannot pass on torch's exceptions.
            "LD_PRELOAD": f"{runtime('libasan.so')} {runtime('libstdc++.so')}",
            "ASAN_OPTIONS": "detect_leaks=0",  # Python and torch free nothing at exit
        }
        # pytest would swallow the report of a sanitizer that stops the process.
        command = [sys.executable, "-m", "pytest", "--capture=sys", str(Path(__file__).parent)]
        return subprocess.run([*command, *sys.argv[1:]], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
