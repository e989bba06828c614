#ifndef MODELC_RUNTIME_FLOATCONTROLS_H
#define MODELC_RUNTIME_FLOATCONTROLS_H

#include <cstdint>

namespace modelc::runtime {

/// The execution modes that a device offers. Each number is widths of floats, of 16, 32 and 64,
/// that are or-ed together.
struct FloatControls {
  struct Offer {
    uint32_t widths = 0;
    /// Those that must have the same mode as fp16.
    uint32_t tiedToHalves = 0;
  };

  /// SignedZeroInfNanPreserve
  uint32_t specials = 0;
  /// DenormPreserve
  Offer subnormals;
  /// RoundingModeRTE
  Offer roundingToEven;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FLOATCONTROLS_H
