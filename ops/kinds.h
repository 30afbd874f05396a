// The numbers by which Python names resets and surrogates (snnkit/backends/kinds.py).
#pragma once

enum Reset { RESET_SUBTRACT, RESET_ZERO, RESET_NONE };
enum Surrogate { FAST_SIGMOID, ATAN, SIGMOID, TRIANGLE, BOXCAR, STRAIGHT_THROUGH };
