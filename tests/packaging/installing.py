"""Install snnkit as a user would, outside the checkout, with no network and no second torch."""

import os
import shutil
import site
import subprocess
import sys
import venv

from tests.tools import ROOT

NOT_SOURCE = shutil.ignore_patterns(
    ".*", "__pycache__", "*.egg-info", "*.so", "*.dll", "build", "dist", "snnkit-lessons"
)
# Optimising the kernels takes a minute, and installing the checkout has done that already.
QUICK = {"SNNKIT_CXXFLAGS": "-O0 -DSNN_NO_VECTORS"}


def call(*command, cwd, env=None):
    """A command's output. It must succeed."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output
    return output


class Installation:
    """A new environment, which borrows every package but snnkit from this one."""

    def __init__(self, home, **variables):
        self.home = home
        venv.create(home / "env", symlinks=os.name != "nt")
        self.bin = home / "env" / ("Scripts" if os.name == "nt" else "bin")
        self.command = [self.bin / "snnkit"]
        (self.packages,) = home.glob("env/[Ll]ib/**/site-packages")
        (self.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        own = ("PYTHON", "SNNKIT_", "JUPYTER", "XDG_", "PIP_", "DATASETS_DIR", "CC", "CXX")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.env.update(HOME=str(home), USERPROFILE=str(home), **QUICK, **variables)

    def python(self, *arguments):
        return call(self.bin / "python", *arguments, cwd=self.home, env=self.env)

    def snnkit(self, *arguments):
        return call(*self.command, *arguments, cwd=self.home, env=self.env)

    def install(self, what):
        offline = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
        self.python("-m", "pip", "--isolated", "install", "--ignore-installed", *offline, what)
        return self


def copy_source(folder):
    """A copy of the checkout, as it is when freshly cloned."""
    return shutil.copytree(ROOT, folder / "snnkit", ignore=NOT_SOURCE)


def build(kind, source, folder):
    command = (sys.executable, "-m", "build", f"--{kind}", "--no-isolation", "-o", folder)
    call(*command, cwd=source, env={**os.environ, **QUICK})
    (built,) = folder.iterdir()
    return built
