#include "vulkan/Quirks.h"

#include <cstdio>
#include <cstring>

namespace modelc::runtime {

namespace {

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kIntel = 0x8086;
constexpr uint32_t kVivanteGc1700 = 0x70006214;

enum class Effect : uint8_t {
  /// No program may use the features.
  Faulty,
  /// They give right results, so a bundle that has no other program still runs.
  Slow,
};

struct Quirk {
  /// A row is for every driver, vendor and version, unless it names one.
  VkDriverId driver;
  uint32_t vendor;
  uint32_t fixedInVersion;
  bool (*condition)(const PhysicalDevice &);
  Effect effect;
  uint32_t features;
  const char *text;
};

using D = const PhysicalDevice &;

constexpr Quirk withoutMatrices(VkDriverId driver, const char *text, uint32_t fixedInVersion = 0) {
  return {.driver = driver,
          .fixedInVersion = fixedInVersion,
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_COOPERATIVE_MATRIX,
          .text = text};
}

constexpr const char *kWrongStrides =
    "no cooperative_matrix: the driver gets the strides of matrices in vectors wrong";

constexpr std::array kQuirks = {
    Quirk{.driver = VK_DRIVER_ID_MESA_LLVMPIPE,
          .condition = [](D device) { return device.info.subgroup_size > 8; },
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_FLOAT64,
          .text = "no float64: the driver's compiler crashes on it in subgroups of 16"},
    Quirk{.driver = VK_DRIVER_ID_MESA_LLVMPIPE,
          .condition = [](D device) { return device.info.subgroup_size != 8; },
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_COOPERATIVE_MATRIX,
          .text = "no cooperative_matrix: the driver's 8x8 matrices need subgroups of 8"},
    Quirk{.driver = VK_DRIVER_ID_MOLTENVK,
          .vendor = kAmd,
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_SUBGROUP_ARITHMETIC | MODELC_FEATURE_SUBGROUP_BALLOT |
                      MODELC_FEATURE_SUBGROUP_SHUFFLE,
          .text = "no subgroup_arithmetic, subgroup_ballot or subgroup_shuffle: MoltenVK gets them "
                  "wrong on AMD GPUs"},
    Quirk{.vendor = VK_VENDOR_ID_VSI,
          .condition = [](D device) { return device.properties.deviceID == kVivanteGc1700; },
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_STORAGE16,
          .text = "no storage16: it is faulty on the Vivante GC1700"},
    Quirk{.driver = VK_DRIVER_ID_QUALCOMM_PROPRIETARY,
          .condition = [](D device) { return !device.has(MODELC_FEATURE_STORAGE16); },
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_FLOAT16,
          .text = "no float16: it is faulty in Qualcomm's drivers that lack storage16"},
    withoutMatrices(VK_DRIVER_ID_QUALCOMM_PROPRIETARY, kWrongStrides),
    withoutMatrices(VK_DRIVER_ID_ARM_PROPRIETARY, kWrongStrides),
    withoutMatrices(VK_DRIVER_ID_SAMSUNG_PROPRIETARY,
                    "no cooperative_matrix: the driver's compiler crashes on some loops over them"),
    withoutMatrices(VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA,
                    "no cooperative_matrix: Mesa before 25.2 initialises matrices wrongly",
                    VK_MAKE_API_VERSION(0, 25, 2, 0)),
    // Vulkan allows matrices only in full subgroups, which that feature asks for.
    Quirk{.condition = [](D device) { return !device.has(MODELC_FEATURE_SUBGROUP_SIZE_CONTROL); },
          .effect = Effect::Faulty,
          .features = MODELC_FEATURE_COOPERATIVE_MATRIX,
          .text = "no cooperative_matrix: it needs subgroup_size_control"},
    // RDNA 3 brought the matrix unit, and with it the dot product of mixed signs.
    Quirk{.vendor = kAmd,
          .condition =
              [](D device) {
                return device.driver != VK_DRIVER_ID_MESA_RADV && !device.hasFastMixedDots;
              },
          .effect = Effect::Slow,
          .features = MODELC_FEATURE_COOPERATIVE_MATRIX,
          .text = "slow cooperative_matrix: the driver emulates it before RDNA 3"},
    // From Xe2 on, a subgroup has at least 16 lanes.
    Quirk{.vendor = kIntel,
          .condition = [](D device) { return device.info.min_subgroup_size < 16; },
          .effect = Effect::Slow,
          .features = MODELC_FEATURE_COOPERATIVE_MATRIX,
          .text = "slow cooperative_matrix: it loses to plain kernels before Xe2"},
    // A software device emulates everything. Its own family does without dot products anyway.
    Quirk{.condition =
              [](D device) {
                return !device.hasFastDots && device.info.kind != MODELC_DEVICE_KIND_SOFTWARE;
              },
          .effect = Effect::Slow,
          .features = MODELC_FEATURE_INTEGER_DOT_PRODUCT,
          .text = "slow integer_dot_product: the driver emulates it"},
};

bool applies(const Quirk &quirk, const PhysicalDevice &device) {
  return device.has(quirk.features) && (quirk.driver == 0 || quirk.driver == device.driver) &&
         (quirk.vendor == 0 || quirk.vendor == device.properties.vendorID) &&
         (quirk.fixedInVersion == 0 || device.properties.driverVersion < quirk.fixedInVersion) &&
         (!quirk.condition || quirk.condition(device));
}

void note(PhysicalDevice &device, const char *text) {
  size_t length = std::strlen(device.quirks.data());
  std::snprintf(&device.quirks[length], device.quirks.size() - length, "%s%s",
                length == 0 ? "" : "\n", text);
}

} // namespace

bool limitsLoops(const PhysicalDevice &device) {
  return device.driver == VK_DRIVER_ID_MESA_LLVMPIPE;
}

void applyQuirks(PhysicalDevice &device) {
  device.info.quirks = device.quirks.data();
  for (const Quirk &quirk : kQuirks) {
    if (!applies(quirk, device))
      continue;
    (quirk.effect == Effect::Slow ? device.info.slow_features : device.faultyFeatures) |=
        quirk.features & device.info.features;
    device.info.features &= ~device.faultyFeatures;
    note(device, quirk.text);
  }
  // Some of Arm's drivers do this.
  if (device.timestampBits != 0 && !(device.properties.limits.timestampPeriod > 0)) {
    device.timestampBits = 0;
    note(device, "no timestamps: the driver reports a period of zero");
  }
}

} // namespace modelc::runtime
