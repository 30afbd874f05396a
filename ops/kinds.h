// The numbers by which Python names things to the IPU's ops.
#pragma once

// As in snnkit/backends/dynamics.py.
enum Surrogate { FAST_SIGMOID, ATAN, SIGMOID, TRIANGLE, BOXCAR, STRAIGHT_THROUGH };

// The operations of a traced step, as in snnkit/backends/popart/code.py.
enum class Instruction {
  ADD, SUB, MUL, DIV, AND, OR, GT, GE, EQ, WHERE, NOT, NEG, ABS, FLOOR, EXP, LOG, SQRT, TANH,
  SIGMOID, SIN, COS
};
