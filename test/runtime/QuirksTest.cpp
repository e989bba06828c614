#include "vulkan/Quirks.h"
#include "Harness.h"
#include "model/ProgramChoice.h"

namespace modelc::test {

namespace {

constexpr uint64_t kAllFeatures = 2 * MODELC_FEATURE_SUBGROUP_SIZE_CONTROL - 1;
constexpr uint64_t kMatrices = MODELC_FEATURE_COOPERATIVE_MATRIX;
constexpr uint64_t kDots = MODELC_FEATURE_INTEGER_DOT_PRODUCT;

/// A GPU that offers everything, unless a test says otherwise.
struct Report {
  VkDriverId driver;
  uint32_t vendor = 0;
  uint32_t device = 0;
  uint32_t version = VK_MAKE_API_VERSION(0, 26, 0, 0);
  uint32_t lanes = 32;
  uint64_t lacks = 0;
  bool hasFastDots = true;
  bool hasFastMixedDots = true;
  modelc_device_kind kind = MODELC_DEVICE_KIND_DISCRETE;
  float timestampPeriod = 1;
};

struct MockDevice : runtime::PhysicalDevice {
  explicit MockDevice(const Report &report) {
    driver = report.driver;
    properties = {.driverVersion = report.version,
                  .vendorID = report.vendor,
                  .deviceID = report.device,
                  .limits = {.timestampPeriod = report.timestampPeriod}};
    info = {.name = "Mock",
            .kind = report.kind,
            .subgroup_size = report.lanes,
            .max_workgroup_size = 1024,
            .shared_memory_bytes = 1 << 15,
            .storage_buffers = 16,
            .binding_bytes = 1 << 30,
            .features = kAllFeatures & ~report.lacks,
            .min_subgroup_size = report.lanes};
    hasFastDots = report.hasFastDots;
    hasFastMixedDots = report.hasFastMixedDots;
    timestampBits = 64;
    runtime::applyQuirks(*this);
  }
};

TEST(Quirks, TakeFeaturesOnlyFromTheDriversThatHaveThem) {
  struct Case {
    Report report;
    uint64_t faulty = 0;
    uint64_t slow = 0;
  };
  constexpr uint32_t kAmd = 0x1002, kIntel = 0x8086, kApple = 0x106B;
  constexpr VkDriverId kAnv = VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA;
  constexpr VkDriverId kQualcomm = VK_DRIVER_ID_QUALCOMM_PROPRIETARY;
  constexpr VkDriverId kNvidia = VK_DRIVER_ID_NVIDIA_PROPRIETARY;
  const std::vector<Case> cases = {
      {{kNvidia}},
      {{.driver = kNvidia, .hasFastDots = false}, 0, kDots},
      {{.driver = kNvidia, .lacks = kDots, .hasFastDots = false}},
      {{.driver = kNvidia, .lacks = MODELC_FEATURE_SUBGROUP_SIZE_CONTROL}, kMatrices},
      {{.driver = VK_DRIVER_ID_MESA_LLVMPIPE,
        .lanes = 8,
        .hasFastDots = false,
        .kind = MODELC_DEVICE_KIND_SOFTWARE}},
      {{.driver = VK_DRIVER_ID_MESA_LLVMPIPE, .lanes = 16}, MODELC_FEATURE_FLOAT64 | kMatrices},
      {{VK_DRIVER_ID_MOLTENVK, kApple}},
      {{VK_DRIVER_ID_MOLTENVK, kAmd},
       MODELC_FEATURE_SUBGROUP_ARITHMETIC | MODELC_FEATURE_SUBGROUP_BALLOT |
           MODELC_FEATURE_SUBGROUP_SHUFFLE},
      {{VK_DRIVER_ID_AMD_PROPRIETARY, kAmd}},
      {{.driver = VK_DRIVER_ID_AMD_PROPRIETARY, .vendor = kAmd, .hasFastMixedDots = false},
       0,
       kMatrices},
      {{.driver = VK_DRIVER_ID_AMD_OPEN_SOURCE, .vendor = kAmd, .hasFastMixedDots = false},
       0,
       kMatrices},
      {{.driver = VK_DRIVER_ID_MESA_RADV, .vendor = kAmd, .hasFastMixedDots = false}},
      {{kAnv, kIntel, 0, VK_MAKE_API_VERSION(0, 25, 1, 9)}, kMatrices},
      {{kAnv, kIntel, 0, VK_MAKE_API_VERSION(0, 25, 2, 0)}},
      {{.driver = kAnv, .vendor = kIntel, .lanes = 8}, 0, kMatrices},
      {{VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS, kIntel, 0, /*version=*/1, /*lanes=*/16}},
      {{VkDriverId{}, VK_VENDOR_ID_VSI, 0x70006214}, MODELC_FEATURE_STORAGE16},
      {{VkDriverId{}, VK_VENDOR_ID_VSI, 0x70006215}},
      {{kQualcomm}, kMatrices},
      {{.driver = kQualcomm, .lacks = MODELC_FEATURE_STORAGE16 | kMatrices},
       MODELC_FEATURE_FLOAT16},
      {{VK_DRIVER_ID_ARM_PROPRIETARY}, kMatrices},
      {{VK_DRIVER_ID_SAMSUNG_PROPRIETARY}, kMatrices},
  };
  for (const Case &each : cases) {
    SCOPED_TRACE(&each - cases.data());
    MockDevice device(each.report);
    EXPECT_EQ(device.info.features, kAllFeatures & ~each.report.lacks & ~each.faulty);
    EXPECT_EQ(device.info.slow_features, each.slow);
    EXPECT_EQ(*device.info.quirks == '\0', (each.faulty | each.slow) == 0) << device.info.quirks;
  }
}

TEST(Quirks, TimestampsWithNoPeriodAreNotUsed) {
  EXPECT_EQ(MockDevice({}).timestampBits, 64U);
  MockDevice device({.timestampPeriod = 0});
  EXPECT_EQ(device.timestampBits, 0U);
  EXPECT_TRUE(contains(device.info.quirks, "no timestamps"));
}

TEST(Quirks, MatricesNeedFullSubgroupsAndASoundDriver) {
  BundleBuilder m = sumModel();
  m.program().requirements->features = {schema::Feature::CooperativeMatrix};
  TestBundle opened(m);
  const auto &bundle = *reinterpret_cast<runtime::Bundle *>(opened.get());
  uint64_t needed = 0;
  MockDevice device({});
  ASSERT_EQ(runtime::findNeededFeatures(bundle, device, needed), MODELC_OK);
  EXPECT_TRUE(needed & MODELC_FEATURE_SUBGROUP_SIZE_CONTROL);

  // As for an app that has enabled only the matrices.
  device.restrictTo(kMatrices);
  EXPECT_TRUE(failedWith(runtime::findNeededFeatures(bundle, device, needed), MODELC_UNSUPPORTED,
                         "needs subgroup_size_control"));
  EXPECT_TRUE(failedWith(
      runtime::findNeededFeatures(bundle, MockDevice({VK_DRIVER_ID_ARM_PROPRIETARY}), needed),
      MODELC_UNSUPPORTED, "needs cooperative_matrix, which is not safe on this driver"));
}

TEST(Quirks, MatricesOfBytesNeedInt8) {
  BundleBuilder m = sumModel();
  m.program().requirements->features = {schema::Feature::CooperativeMatrix};
  m.program().requirements->matrices.push_back(std::make_unique<schema::MatrixShapeT>(
      schema::MatrixShapeT{{}, 16, 16, 32, schema::ElementType::Int8, schema::ElementType::Int32}));
  TestBundle opened(m);
  const auto &bundle = *reinterpret_cast<runtime::Bundle *>(opened.get());
  modelc_matrix_shape shape = {16, 16, 32, MODELC_TYPE_INT8, MODELC_TYPE_INT32};
  MockDevice device({});
  device.info.matrix_shapes = &shape;
  device.info.matrix_shape_count = 1;
  uint64_t needed = 0;
  EXPECT_TRUE(failedWith(runtime::findNeededFeatures(bundle, device, needed), MODELC_UNSUPPORTED,
                         "16x16x32 matrices of int8"));
  device.info.features |= MODELC_FEATURE_INT8;
  ASSERT_EQ(runtime::findNeededFeatures(bundle, device, needed), MODELC_OK);
  EXPECT_TRUE(needed & MODELC_FEATURE_INT8);
}

} // namespace

} // namespace modelc::test
