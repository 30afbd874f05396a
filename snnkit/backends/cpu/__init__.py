"""The C++ kernels in `ops/cpu`."""
