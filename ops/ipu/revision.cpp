#include <cstdint>

namespace snnkit {

// The Makefile's checksum of the sources. See `SurrogateCurve::appendTo`.
std::uint32_t revision() { return SNNKIT_REVISION; }

}  // namespace snnkit
