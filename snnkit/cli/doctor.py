"""`snnkit doctor`."""

from __future__ import annotations

import os
import platform
import warnings
from importlib import metadata

import torch

import snnkit as sk
from snnkit._random import seeded
from snnkit.backends.cpu import cache, compiler, library
from snnkit.datasets.public import default_root

_COMPILERS = {
    "Windows": "the Visual Studio Build Tools",
    "Darwin": "Apple's tools (xcode-select --install)",
}


def _kernel_agrees() -> bool:
    results = []
    for name in ("cpu", "reference"):
        with sk.backend(name), seeded(0):
            x = torch.rand(7, 3, 50, requires_grad=True)
            spikes = sk.CubaLIF(0.5, 0.9)(x)
            results.append((spikes, *torch.autograd.grad(spikes.sum(), x)))
    (spikes, gradient), (right_spikes, right_gradient) = results
    return torch.equal(spikes, right_spikes) and torch.allclose(gradient, right_gradient)


def _kernel() -> str:
    if library.problem():
        compiler = _COMPILERS.get(platform.system(), "a C++ compiler (g++ or clang)")
        return (
            f"not available: {library.problem()}.\n"
            "Everything works, on the reference loop, but training is several times slower.\n"
            f"For the kernel, install {compiler}, then install snnkit again\n"
            "with pip's options --force-reinstall --no-deps --no-cache-dir."
        )
    if not _kernel_agrees():
        return "WRONG: it disagrees with the reference loop. Set SNNKIT_KERNELS=off and report it."
    loaded = library.get()
    return f"{loaded.instructions}, on {loaded.threading}; agrees with the reference loop"


def _own_neurons() -> str:
    if library.problem():
        return "on the reference loop, like all others"
    if compiler.command() is None:
        return (
            "on the reference loop, which is right but up to 100 times slower on long sequences.\n"
            "To have them compiled, install g++ or clang++, or name yours in CXX.\n"
            "The built-in neurons need no compiler."
        )
    neuron = sk.LIF(0.9, surrogate=sk.surrogate.Custom(torch.cos))  # it has no kernel of its own
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        (row,) = sk.explain(neuron, torch.ones(64, 1, 64))
    if row.backend != "cpu":
        return f"on the reference loop, since a trial failed: {row.reason}"
    return f"compiled by {' '.join(compiler.command() or ())}, and kept in {cache.folder()}"


def _accelerators() -> str:
    found = []
    for index in range(torch.cuda.device_count()):
        (row,) = sk.explain(sk.LIF(0.9), torch.ones(2, 1, 1, device=torch.device("cuda", index)))
        passed = row.backend == "triton"
        how = "Triton, which passed its check" if passed else f"the reference loop, as {row.reason}"
        found.append(f"{torch.cuda.get_device_name(index)}, on {how}")
    if torch.backends.mps.is_available():
        found.append("Apple GPU (mps), on the reference loop")
    return "\n".join(found) or "none that this torch can use"


def _ipu() -> str:
    version = sk.ipu.sdk_version()
    if version is None:
        return "no Poplar SDK, which only Graphcore's machines need"
    return f"PopTorch {version}\n" + (sk.ipu.problem("ipu") or "Next, run `snnkit ipu check`.")


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} MISSING (pip install {package})"


def front_end_problem() -> str | None:
    """Why JupyterLab can show no widgets, or None. pip gives ipywidgets 7 the front end of 8."""
    try:
        widgets, front_end = map(metadata.version, ("ipywidgets", "jupyterlab_widgets"))
    except metadata.PackageNotFoundError:
        return None  # the front end may be in the server's environment
    if not widgets.startswith("7.") or front_end.startswith("1."):
        return None
    return (
        f"JupyterLab will show no widgets: ipywidgets {widgets} needs jupyterlab_widgets 1, and "
        f'finds {front_end}.\nRun `pip install "jupyterlab_widgets<2"`, and restart JupyterLab.'
    )


def _workbench() -> str:
    versions = ", ".join(map(_version, ("jupyterlab", "ipywidgets", "matplotlib", "plotly")))
    # Colab has a front end of its own.
    problem = None if "COLAB_RELEASE_TAG" in os.environ else front_end_problem()
    return f"{versions}\n{problem}" if problem else versions


def _show(subject: str, finding: object) -> None:
    print(f"{subject:<12} {finding}".replace("\n", "\n" + " " * 13))


def doctor() -> None:
    """Say what works on this machine, and how to get what is missing."""
    _show("snnkit", sk.__version__)
    _show("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    _show("torch", f"{torch.__version__}, {torch.get_num_threads()} threads")
    _show("CPU kernel", _kernel())
    _show("Own neurons", _own_neurons())
    _show("GPU", _accelerators())
    _show("IPU", _ipu())
    _show("Workbench", _workbench())
    digits = sk.datasets.load("digits")
    _show("Digits", f"{len(digits.train):,} for training and {len(digits.test):,} for testing")
    _show("Data folder", default_root())
