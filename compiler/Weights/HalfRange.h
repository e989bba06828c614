// Which values are too small to store as half floats.
#pragma once

namespace modelc {

/// Where a tensor's largest value is below this, too many others would be subnormal, and a device
/// may take those for zero.
constexpr float kMinHalfRange = 0x1p-7f;

} // namespace modelc
