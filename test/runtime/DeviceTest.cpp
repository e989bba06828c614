#include "vulkan/Device.h"
#include "Harness.h"
#include "host/DeviceProfile.h"
#include "model/ProgramChoice.h"

#include <algorithm>
#include <cctype>

namespace modelc::test {

namespace {

modelc_status tryDevice(const char *selector) {
  modelc_device_options options{.struct_size = sizeof(options), .selector = selector};
  modelc_device *device = nullptr;
  modelc_status status = modelc_device_create(&options, &device);
  modelc_device_release(device);
  return status;
}

/// The Vulkan functions that a session calls, which a test may replace.
runtime::DeviceFunctions &functionsOf(const TestSession &session) {
  return reinterpret_cast<runtime::Device *>(session.device.get())->vk;
}

std::vector<host::Tensor> zeros(size_t count) {
  return {tensorOf("x", Floats(count)), tensorOf("y", Floats(count))};
}

TEST(Device, IsChosenByIndexOrName) {
  host::Owned<modelc_device> device = host::openDevice("");
  const modelc_device_info &info = *modelc_device_get_info(device.get());
  EXPECT_TRUE(info.is_default);
  std::string part = std::string(info.name).substr(0, 6);
  std::ranges::transform(part, part.begin(), [](unsigned char c) { return std::toupper(c); });
  EXPECT_EQ(tryDevice(part.c_str()), MODELC_OK);
  EXPECT_EQ(tryDevice(std::to_string(info.index).c_str()), MODELC_OK);
  EXPECT_TRUE(failedWith(tryDevice("99"), MODELC_NO_DEVICE, "matches '99'"));
  EXPECT_TRUE(failedWith(tryDevice("abacus"), MODELC_NO_DEVICE, info.name));
}

TEST(Device, ChecksEachKernelsSubgroupSize) {
  runtime::PhysicalDevice device;
  device.info = {.name = "Mock",
                 .subgroup_size = 32,
                 .max_workgroup_size = 1024,
                 .storage_buffers = 16,
                 .binding_bytes = 1 << 30,
                 .features = MODELC_FEATURE_SUBGROUP_SIZE_CONTROL,
                 .min_subgroup_size = 8,
                 .max_subgroup_size = 32};
  device.maxSubgroups = 32;
  BundleBuilder m = sumModel();
  m.program().kernels[1]->workgroup_size = m.program().requirements->workgroup_size = 1024;
  uint64_t needed = 0;
  auto check = [&](const std::vector<uint32_t> &sizes) {
    m.setSubgroupSizes(sizes);
    TestBundle opened(m);
    return runtime::findNeededFeatures(*reinterpret_cast<runtime::Bundle *>(opened.get()), device,
                                       needed);
  };
  EXPECT_EQ(check({8, 32}), MODELC_OK);
  EXPECT_TRUE(needed & MODELC_FEATURE_SUBGROUP_SIZE_CONTROL);
  EXPECT_EQ(check({8, 0}), MODELC_OK);
  EXPECT_TRUE(failedWith(check({32, 8}), MODELC_UNSUPPORTED, "128 subgroups in a workgroup"));
  EXPECT_TRUE(failedWith(check({8, 64}), MODELC_UNSUPPORTED, "64 lanes in a subgroup"));

  device.restrictTo(0);
  EXPECT_EQ(check({0, 32}), MODELC_OK);
  EXPECT_TRUE(failedWith(check({8, 32}), MODELC_UNSUPPORTED, "8 lanes in a subgroup"));
}

TEST(Device, RefusesLongLoopsWhereTheDriverCutsThemShort) {
  runtime::PhysicalDevice device;
  device.info = {
      .name = "Mock", .max_workgroup_size = 1024, .storage_buffers = 16, .binding_bytes = 1 << 30};
  BundleBuilder m = sumModel();
  m.program().requirements->long_loops = true;
  TestBundle opened(m);
  auto check = [&](VkDriverId driver) {
    device.driver = driver;
    uint64_t needed = 0;
    return runtime::findNeededFeatures(*reinterpret_cast<runtime::Bundle *>(opened.get()), device,
                                       needed);
  };
  EXPECT_EQ(check(VK_DRIVER_ID_MESA_RADV), MODELC_OK);
  EXPECT_TRUE(failedWith(check(VK_DRIVER_ID_MESA_LLVMPIPE), MODELC_UNSUPPORTED, "65535"));
}

TEST(Device, RunsTheFirstProgramThatItCan) {
  BundleBuilder m = sumModel();
  schema::ProgramT portable = m.program();
  m.program().target = "demanding";
  m.program().requirements->subgroup_size = 3;
  m.program().requirements->shared_memory_bytes = 1 << 30;
  m.program().requirements->features = {schema::Feature{200}};
  try {
    TestSession refused(m);
    ADD_FAILURE() << "the program was accepted";
  } catch (const std::exception &error) {
    EXPECT_TRUE(contains(error.what(), "target 'demanding' needs 3 lanes in a subgroup"));
    EXPECT_TRUE(contains(error.what(), "needs 1073741824 bytes of shared memory"));
    EXPECT_TRUE(contains(error.what(), "newer than this runtime"));
  }

  m.bundle.programs.push_back(std::make_unique<schema::ProgramT>(portable));
  TestSession session(m);
  EXPECT_EQ(modelc_model_get_info(session.model.get())->program_index, 1U);
  EXPECT_EQ(session.run<float>(zeros(2)), (Floats{100, 200}));
}

TEST(Device, LossIsPermanent) {
  TestSession session(sumModel());
  PFN_vkQueueSubmit submit = functionsOf(session).vkQueueSubmit;
  functionsOf(session).vkQueueSubmit = [](VkQueue, uint32_t, const VkSubmitInfo *, VkFence) {
    return VK_ERROR_DEVICE_LOST;
  };
  EXPECT_TRUE(failedWith(session.tryRun(zeros(2)), MODELC_DEVICE_LOST, "lost"));
  functionsOf(session).vkQueueSubmit = submit;
  EXPECT_TRUE(failedWith(session.tryRun(zeros(2)), MODELC_DEVICE_LOST, "lost"));
  modelc_session *another = nullptr;
  EXPECT_EQ(modelc_session_create(session.model.get(), nullptr, &another), MODELC_DEVICE_LOST);
}

TEST(Device, RecordsOnlyWhenAGridChanges) {
  TestSession session(sumModel());
  session.run<float>(zeros(5));
  PFN_vkBeginCommandBuffer begin = functionsOf(session).vkBeginCommandBuffer;
  functionsOf(session).vkBeginCommandBuffer =
      [](VkCommandBuffer, const VkCommandBufferBeginInfo *) { return VK_ERROR_OUT_OF_HOST_MEMORY; };
  EXPECT_EQ(session.tryRun(zeros(5)), MODELC_OK);
  EXPECT_EQ(session.tryRun(zeros(9)), MODELC_OUT_OF_MEMORY);
  functionsOf(session).vkBeginCommandBuffer = begin;
  EXPECT_EQ(session.run<float>(zeros(9)), (Floats{100, 200, 0, 0, 0, 0, 0, 0, 0}));
}

TEST(Device, RefusesAPlanAboveItsMemory) {
  BundleBuilder m = sumModel();
  m.buffer(schema::BufferKind::Arena, uint64_t{1} << 50);
  EXPECT_ANY_THROW(TestSession{m});
  EXPECT_TRUE(contains(modelc_last_error(), "bytes of memory, but"));
}

TEST(DeviceProfile, IsOneLineOfJson) {
  modelc_device_info info{.name = "A \"quoted\" GPU",
                          .kind = MODELC_DEVICE_KIND_DISCRETE,
                          .vendor_id = 0x1002,
                          .subgroup_size = 64,
                          .max_workgroup_size = 1024,
                          .shared_memory_bytes = 65536,
                          .storage_buffers = 32,
                          .binding_bytes = 4294967295,
                          .features = MODELC_FEATURE_INT64 | MODELC_FEATURE_SUBGROUP_BALLOT};
  EXPECT_EQ(host::formatJson(host::describeProfile(info)),
            R"({"version":1,"name":"A \"quoted\" GPU","family":"amd","subgroup_size":64,)"
            R"("max_workgroup_size":1024,"shared_memory_bytes":65536,"storage_buffers":32,)"
            R"("binding_bytes":4294967295,"features":["int64","subgroup_ballot"]})");
}

TEST(DeviceProfile, OnlyLavapipeIsTheCpuFamily) {
  EXPECT_EQ(host::familyOf({.name = "llvmpipe (LLVM)", .kind = MODELC_DEVICE_KIND_SOFTWARE}),
            "cpu");
  EXPECT_EQ(host::familyOf({.name = "SwiftShader", .kind = MODELC_DEVICE_KIND_SOFTWARE}),
            "portable");
  EXPECT_EQ(host::familyOf({.name = "Unheard of", .vendor_id = 1}), "portable");
}

} // namespace

} // namespace modelc::test
