// Where kernels bind the app's images. bundle.fbs describes the interface, at `Kernel`.

#ifndef MODELC_SCHEMA_IMAGESLOTS_H
#define MODELC_SCHEMA_IMAGESLOTS_H

#include <cstdint>

namespace modelc::format {

/// Inputs are sampled images, and take the first slots. Outputs are storage images. Every device
/// can bind this many.
inline constexpr uint32_t kInputImageSlots = 16, kImageSlots = kInputImageSlots + 4;
inline constexpr uint32_t kInputImages = (1U << kInputImageSlots) - 1;
inline constexpr uint32_t kOutputImages = (1U << kImageSlots) - 1 - kInputImages;
inline constexpr uint32_t kSrgbImages = 1U << 31;
/// Of a kernel that binds no images, since they count against the same limit.
inline constexpr uint32_t kMaxTexelBuffers = kInputImageSlots;
/// A rectangle starts below this, on both axes.
inline constexpr int32_t kImageOffsetEnd = 1 << 15;

} // namespace modelc::format

#endif // MODELC_SCHEMA_IMAGESLOTS_H
