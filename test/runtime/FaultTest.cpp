// Each Vulkan call and each host allocation fails in turn, and the device is lost at each chance.

#include "App.h"
#include "Harness.h"
#include "host/Errors.h"

namespace modelc::test {

namespace {

using schema::BufferKind;
using Fault = Spy::Fault;

/// sum = x + 1, by way of everything that a run can have: weights, an arena, a state that grows and
/// holds halves, a status word, a read-back, several submissions, and a self-check.
BundleBuilder fullModel() {
  BundleBuilder m;
  Size n = m.symbol("n", 1, 16), past = m.symbol("past", 0, 64), k = m.symbol("k", 0, 1);
  m.grow(past, m.binary(schema::Operator::Add, past, m.constant(1)));
  uint32_t x = m.tensor(BufferKind::Input, "x", {n}, 16);
  uint32_t ones = m.buffer(BufferKind::Constant, 16);
  m.place(ones, 0, Floats(16, 1));
  m.buffer(BufferKind::Arena, 1);
  m.buffer(BufferKind::Status, 1);
  uint32_t state = m.tensor(BufferKind::State, "state", {past}, 64);
  m.program().buffers[state]->halves = true;
  uint32_t sum = m.tensor(BufferKind::Output, "sum", {n}, 16);
  m.setSteps({m.read(state, k), m.segment({{m.dispatch(addKernel(), n, {x, ones, sum})}})});
  m.dispatchAt(0).cost = m.constant(60000000000);
  m.addTestTensor(BufferKind::Input, {1, 2});
  m.addTestTensor(BufferKind::Output, {2, 3});
  return m;
}

const host::Tensor &input() {
  static const host::Tensor tensor = tensorOf("x", Floats(8, 2));
  return tensor;
}

/// A failed call hands back nothing, and any other the right numbers.
modelc_status checkOutputs(modelc_status status, const modelc_tensor *outputs) {
  EXPECT_EQ(outputs != nullptr, status == MODELC_OK);
  if (outputs)
    EXPECT_EQ(valuesOf<float>(outputs[0]), Floats(valuesOf<float>(outputs[0]).size(), 3));
  return status;
}

modelc_status runOnce(modelc_session *session) {
  modelc_tensor view = input().view();
  const modelc_tensor *outputs = nullptr;
  modelc_status status = modelc_session_run(session, &view, 1, &outputs);
  return checkOutputs(status, outputs);
}

modelc_status useSession(modelc_device *device, modelc_session *session) {
  // The second run is measured.
  MODELC_TRY(runOnce(session));
  MODELC_TRY(runOnce(session));

  modelc_tensor view = input().view();
  host::Owned<modelc_buffer> ring;
  MODELC_TRY(create(ring, modelc_buffer_create, device, 256, nullptr));
  modelc_buffer *destination = ring.get();
  modelc_run_options steps{
      .struct_size = sizeof(steps), .steps = 3, .output_buffers = &destination};
  const modelc_tensor *outputs = nullptr;
  MODELC_TRY(modelc_session_start(session, &view, 1, &steps));
  modelc_status status = modelc_session_wait(session, UINT64_MAX, &outputs);
  MODELC_TRY(checkOutputs(status, outputs));

  const modelc_tensor *state = nullptr;
  status = modelc_session_read_state(session, "state", &state);
  EXPECT_EQ(state != nullptr, status == MODELC_OK);
  MODELC_TRY(status);
  MODELC_TRY(modelc_session_write_state(session, state));
  return modelc_session_profile(
      session, &view, 1, [](const modelc_dispatch_info *, void *) {}, nullptr);
}

class Faults : public testing::TestWithParam<std::tuple<Fault, bool>> {
protected:
  /// Runs `scenario` with the fault at each chance in turn, until it has run out of chances.
  void sweep(const std::function<modelc_status()> &scenario, uint64_t leastChances) {
    Fault fault = std::get<0>(GetParam());
    const auto before = spy.liveObjects();
    for (uint64_t skipped = 0; !HasFailure(); ++skipped) {
      std::filesystem::remove(cachePath);
      spy.plan(fault, skipped);
      modelc_status status = scenario();
      std::string failed = spy.takeFault();
      SCOPED_TRACE("chance " + std::to_string(skipped) + ", " + failed + ": " +
                   modelc_last_error());
      EXPECT_EQ(spy.liveObjects(), before);
      if (failed.empty()) {
        EXPECT_EQ(status, MODELC_OK);
        EXPECT_GE(skipped, leastChances);
        RecordProperty("chances", std::to_string(skipped));
        return;
      }
      // Only saving the cache and trying another type of memory can make up for a fault.
      bool mayPass =
          failed == "vkGetPipelineCacheData" || failed == "vkAllocateMemory" || failed == "calloc";
      if (status != MODELC_OK || !mayPass)
        EXPECT_EQ(status, fault == Fault::DeviceLoss ? MODELC_DEVICE_LOST : MODELC_OUT_OF_MEMORY);
    }
  }

  modelc_status openBundle(host::Owned<modelc_bundle> &bundle) const {
    return create(bundle, modelc_bundle_open_file, bundlePath.c_str(), nullptr);
  }

  modelc_status useDevice(modelc_device *device) const {
    host::Owned<modelc_bundle> bundle;
    host::Owned<modelc_model> model;
    host::Owned<modelc_session> session;
    MODELC_TRY(openBundle(bundle));
    MODELC_TRY(create(model, modelc_model_create, device, bundle.get(), &options));
    MODELC_TRY(create(session, modelc_session_create, model.get(), nullptr));
    modelc_status status = useSession(device, session.get());
    // A session outlives any failure but the device's loss.
    if (status != MODELC_OK)
      EXPECT_EQ(runOnce(session.get()), status == MODELC_DEVICE_LOST ? status : MODELC_OK);
    return status;
  }

  modelc_status useAsGuest(App &app) const {
    host::Owned<modelc_bundle> bundle;
    host::Owned<modelc_device> device;
    host::Owned<modelc_model> model;
    host::Owned<modelc_session> session;
    OwnedFrame frame;
    MODELC_TRY(openBundle(bundle));
    modelc_vulkan_needs *needs = nullptr;
    MODELC_TRY(modelc_vulkan_query_needs(&app.host, bundle.get(), &needs));
    modelc_vulkan_needs_release(needs);
    MODELC_TRY(create(device, modelc_vulkan_device_create, &app.host));
    MODELC_TRY(create(model, modelc_model_create, device.get(), bundle.get(), &options));

    modelc_vulkan_progress progress{};
    auto recordAll = [&](const std::function<modelc_status(VkCommandBuffer)> &record) {
      modelc_status status = MODELC_OK;
      do
        app.run([&](VkCommandBuffer commands) { status = record(commands); });
      while (status == MODELC_OK && progress != MODELC_VULKAN_DONE);
      return status;
    };
    MODELC_TRY(recordAll([&](VkCommandBuffer commands) {
      return modelc_vulkan_model_record(model.get(), commands, &progress);
    }));
    MODELC_TRY(create(session, modelc_session_create, model.get(), nullptr));
    MODELC_TRY(create(frame, modelc_vulkan_frame_create, session.get()));
    std::vector<modelc_vulkan_tensor> inputs = {onHost(input())};
    modelc_vulkan_run request = runOf(inputs, {});
    for (int run = 0; run < 2; ++run) {
      modelc_status status = modelc_vulkan_frame_begin(frame.get(), &request);
      if (status == MODELC_OK)
        status = recordAll([&](VkCommandBuffer commands) {
          return modelc_vulkan_frame_record(frame.get(), commands, 0.1, &progress);
        });
      const modelc_tensor *outputs = nullptr;
      modelc_status polled = modelc_vulkan_frame_poll(frame.get(), &outputs);
      EXPECT_TRUE(status == MODELC_OK || polled != MODELC_OK);
      MODELC_TRY(status);
      MODELC_TRY(checkOutputs(polled, outputs));
    }
    return MODELC_OK;
  }

  static bool losesDevice() { return std::get<0>(GetParam()) == Fault::DeviceLoss; }

  ScopedVariable staging{"MODELC_FORCE_STAGING", std::get<1>(GetParam()) ? "1" : "0"};
  TemporaryFolder folder;
  std::string bundlePath = folder.write("model.mcb", fullModel().finish());
  std::string cachePath = folder.path("model.cache");
  modelc_model_options options{.struct_size = sizeof(options), .cache_path = cachePath.c_str()};
  /// Keeps the driver loaded between the cases.
  host::Owned<modelc_device> resident = host::openDevice("");
  Spy spy;
};

TEST_P(Faults, WhileOpeningADevice) {
  sweep(
      [] {
        host::Owned<modelc_device> device;
        return createSpiedDevice(device);
      },
      1);
}

TEST_P(Faults, InOwnedMode) {
  host::Owned<modelc_device> shared;
  if (!losesDevice())
    host::check(createSpiedDevice(shared));
  sweep(
      [&] {
        host::Owned<modelc_device> fresh;
        if (!shared)
          MODELC_TRY(createSpiedDevice(fresh));
        return useDevice(shared ? shared.get() : fresh.get());
      },
      40);
}

TEST_P(Faults, InGuestMode) {
  App app(nullptr);
  sweep([&] { return useAsGuest(app); }, losesDevice() ? 1 : 40);
}

std::string nameOf(const testing::TestParamInfo<Faults::ParamType> &info) {
  const std::array<std::string, 3> faults = {"Call", "Allocation", "DeviceLoss"};
  return faults[static_cast<size_t>(std::get<0>(info.param))] +
         (std::get<1>(info.param) ? "Staged" : "Mapped");
}

/// Staging makes nearly every call that mapped memory does, so by default it stands for both.
std::vector<bool> stagingChoices() {
  const char *all = std::getenv("MODELC_TEST_ALL");
  return all && std::string(all) == "1" ? std::vector{true, false} : std::vector{true};
}

INSTANTIATE_TEST_SUITE_P(, Faults,
                         testing::Combine(testing::Values(Fault::Call, Fault::Allocation,
                                                          Fault::DeviceLoss),
                                          testing::ValuesIn(stagingChoices())),
                         nameOf);

} // namespace

} // namespace modelc::test
