"""The numbers by which kernels know resets and surrogates, as in `ops/kinds.h`."""

from __future__ import annotations

from snnkit.functional import surrogate

RESETS = ("subtract", "zero", "none")
SURROGATES = surrogate.BUILT_IN
surrogate_code = surrogate.kernel_code
