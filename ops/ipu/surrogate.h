// The surrogate gradients of snnkit/functional/surrogate.py.
#pragma once

#include <cstdint>
#include <cstring>

#include <popart/attributes.hpp>
#include <popart/error.hpp>
#include <popart/opserialiser.hpp>

#include "../kinds.h"
#include "formula.h"

namespace snnkit {

constexpr const char* OP_DOMAIN = "org.snnkit";

std::uint32_t revision();

inline int intAttribute(const popart::Attributes& attributes, const char* name) {
  return static_cast<int>(attributes.getAttribute<popart::Attributes::Int>(name));
}

struct SurrogateCurve {
  int kind;
  float parameter;  // the slope, alpha or width

  explicit SurrogateCurve(const popart::Attributes& attributes)
      : kind(intAttribute(attributes, "surrogate")),
        parameter(attributes.getAttribute<popart::Attributes::Float>("parameter")) {
    if (kind < FAST_SIGMOID || kind > STRAIGHT_THROUGH)
      throw popart::error("snnkit has no surrogate number {}", kind);
    // PopART reads an attribute that was given as an int as 0.
    if (!(parameter > 0))
      throw popart::error("A surrogate's parameter must be a float above 0, got {}", parameter);
  }

  // PopART lets ops with equal attributes share one piece of code, so none may be left out.
  void appendTo(popart::OpSerialiserBase& os) const {
    os.appendAttribute("surrogate", kind);
    // As bits, because a float would be compared by its first six decimal places only.
    std::uint32_t bits;
    std::memcpy(&bits, &parameter, sizeof bits);
    os.appendAttribute("parameter", bits);
    // Attributes also key the executable cache, which would otherwise outlive an edit to this code.
    os.appendAttribute("revision", revision());
  }

  // dz/dv at v = membrane - threshold.
  Formula derivative(const Formula& v) const {
    const float k = parameter;
    const Formula distance = apply<pe::Abs>(v);
    switch (kind) {
      case FAST_SIGMOID:
        return 1.f / apply<pe::Square>(1.f + k * distance);
      case ATAN:
        return k / 2 / (1.f + apply<pe::Square>(1.57079633f * k * v));
      case SIGMOID:
        return k * apply<pe::Sigmoid>(k * v) * apply<pe::Sigmoid>(-k * v);
      case TRIANGLE:
        return apply<pe::Max>(1.f - distance / k, Formula(0.f));
      case BOXCAR:
        return above(k / 2, distance);
      default:
        return 1.f;
    }
  }
};

}  // namespace snnkit
