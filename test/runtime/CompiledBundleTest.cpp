// What the runtime promises for real models. MODELC_TEST_BUNDLE names the bundle.

#include "App.h"
#include "host/Errors.h"
#include "host/GeneratedInputs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <numeric>

namespace modelc::test {

namespace {

std::string requireVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : throw std::runtime_error(std::string(name) + " is not set");
}

class CompiledBundle : public testing::Test {
protected:
  CompiledBundle() {
    host::generateMissingInputs(*bundle, *modelc_bundle_get_entry(bundle.get(), 0), path, {},
                                inputs);
  }

  [[nodiscard]] std::vector<std::byte> bytesOf(const modelc_tensor *outputs) const {
    std::vector<std::byte> bytes;
    for (const modelc_tensor &output :
         std::span(outputs, modelc_bundle_get_info(bundle.get())->output_count)) {
      const auto *first = static_cast<const std::byte *>(output.data);
      bytes.insert(bytes.end(), first, first + *host::byteSize(output.type, host::shapeOf(output)));
    }
    return bytes;
  }

  Spy spy;
  std::string path = requireVariable("MODELC_TEST_BUNDLE");
  host::Owned<modelc_bundle> bundle = host::openBundle(path);
  std::vector<host::Tensor> inputs;
};

TEST_F(CompiledBundle, OnlySubmitsAndWaitsAfterWarmUp) {
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  host::check(createSpiedDevice(device));
  host::check(create(model, modelc_model_create, device.get(), bundle.get(), nullptr));
  host::check(create(session, modelc_session_create, model.get(), nullptr));
  std::vector<modelc_tensor> views = host::viewsOf(inputs);
  const modelc_tensor *outputs = nullptr;
  auto run = [&](uint64_t count) {
    for (uint64_t index = 0; index < count; ++index)
      host::check(modelc_session_run(session.get(), views.data(), views.size(), &outputs));
    return spy.takeCalls();
  };
  std::map<std::string, uint64_t> calls = run(4);
  for (const char *name : {"calloc", "vkAllocateMemory", "vkUpdateDescriptorSets", "vkCmdDispatch"})
    EXPECT_GT(calls[name], 0U) << name << " is not being counted";
  std::vector<std::byte> first = bytesOf(outputs);

  uint64_t runs = std::stoull(requireVariable("MODELC_TEST_RUNS"));
  calls = run(runs);
  EXPECT_GE(calls["vkQueueSubmit"], runs);
  for (const char *name :
       {"vkQueueSubmit", "vkResetFences", "vkWaitForFences", "vkInvalidateMappedMemoryRanges"})
    calls.erase(name);
  EXPECT_EQ(calls, (std::map<std::string, uint64_t>{}));
  EXPECT_TRUE(bytesOf(outputs) == first);
}

TEST_F(CompiledBundle, GivesTheSameAsAGuestThatGrows) {
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> reserved;
  host::check(createSpiedDevice(device));
  host::check(create(model, modelc_model_create, device.get(), bundle.get(), nullptr));
  host::check(create(reserved, modelc_session_create, model.get(), nullptr));
  const modelc_model_info &largest = *modelc_model_get_info(model.get());
  EXPECT_GT(largest.weight_bytes, 0U);

  App app(bundle.get());
  Guest guest(app, bundle.get());
  const modelc_session_options options = {.struct_size = sizeof options, .grow_on_demand = 1};
  host::check(create(guest.session, modelc_session_create, guest.model.get(), &options));
  OwnedFrame frame = guest.frame();
  uint64_t held = 0;
  for (int64_t rows : {1, 40, 300}) {
    inputs.clear();
    host::generateMissingInputs(*bundle, *modelc_bundle_get_entry(bundle.get(), 0), path,
                                {{"n", rows}}, inputs);
    std::vector<modelc_tensor> views = host::viewsOf(inputs);
    const modelc_tensor *outputs = nullptr;
    host::check(modelc_session_run(reserved.get(), views.data(), views.size(), &outputs));
    std::vector<modelc_vulkan_tensor> tensors = {onHost(inputs[0])};
    EXPECT_TRUE(bytesOf(guest.run(frame.get(), runOf(tensors, {}))) == bytesOf(outputs));
    uint64_t before =
        std::exchange(held, modelc_session_get_info(guest.session.get())->scratch_bytes);
    EXPECT_GT(held, before);
  }
  EXPECT_LT(held, largest.scratch_bytes / 4);
}

TEST_F(CompiledBundle, GivesTheSameWhenLoadedStepByStep) {
  App app(bundle.get());
  modelc_model_options options{.struct_size = sizeof(options), .budget_seconds = 1e-12};
  Guest atOnce(app, bundle.get()), stepwise(app, bundle.get(), options);
  EXPECT_GT(stepwise.loadingCalls, atOnce.loadingCalls);
  std::vector<modelc_vulkan_tensor> tensors = {onHost(inputs[0])};
  OwnedFrame one = atOnce.frame(), other = stepwise.frame();
  EXPECT_TRUE(bytesOf(atOnce.run(one.get(), runOf(tensors, {}))) ==
              bytesOf(stepwise.run(other.get(), runOf(tensors, {}))));
}

/// Other programs stretch the wall clock. On a software device the process's own time does not.
double secondsNow(const modelc_device &device) {
  if (modelc_device_get_info(&device)->kind == MODELC_DEVICE_KIND_SOFTWARE)
    return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

TEST_F(CompiledBundle, RunsInTwentyEvenSlices) {
  constexpr size_t kSlices = 20;
  App app(bundle.get());
  Guest guest(app, bundle.get());
  OwnedFrame frame = guest.frame();
  std::vector<modelc_vulkan_tensor> tensors;
  for (const host::Tensor &input : inputs)
    tensors.push_back(onHost(input));
  modelc_vulkan_run request = runOf(tensors, {});
  const std::vector<std::byte> whole = bytesOf(guest.run(frame.get(), request));

  // Gives each slice's time.
  auto runInSlices = [&](double share) {
    host::check(modelc_vulkan_frame_begin(frame.get(), &request));
    double budget = share * modelc_vulkan_frame_get_info(frame.get())->seconds;
    std::vector<double> times;
    for (auto progress = MODELC_VULKAN_MORE; progress != MODELC_VULKAN_DONE;) {
      double start = secondsNow(*guest.device);
      app.run([&](VkCommandBuffer commands) {
        host::check(modelc_vulkan_frame_record(frame.get(), commands, budget, &progress));
      });
      times.push_back(secondsNow(*guest.device) - start);
    }
    const modelc_tensor *outputs = nullptr;
    host::check(modelc_vulkan_frame_poll(frame.get(), &outputs));
    EXPECT_TRUE(bytesOf(outputs) == whole);
    return times;
  };
  // A slice may end a little early, so the share starts out a little large. The first five sliced
  // runs refine the costs, and the next ten are cut alike.
  double share = 1.02 / kSlices;
  for (int run = 0; run < 5; ++run)
    runInSlices(share);
  std::vector<double> least = runInSlices(share);
  for (int attempt = 0; attempt < 5 && least.size() != kSlices; ++attempt)
    least = runInSlices(share *= least.size() > kSlices ? 1.03 : 0.98);
  ASSERT_EQ(least.size(), kSlices);
  for (int run = 0; run < 4; ++run) {
    std::vector<double> times = runInSlices(share);
    ASSERT_EQ(times.size(), kSlices);
    for (size_t slice = 0; slice < kSlices; ++slice)
      least[slice] = std::min(least[slice], times[slice]);
  }
  double mean = std::accumulate(least.begin(), least.end(), 0.0) / kSlices;
  std::printf("the longest slice takes %.2f times the mean\n", std::ranges::max(least) / mean);
  EXPECT_LE(std::ranges::max(least), 2 * mean);
}

} // namespace

} // namespace modelc::test
