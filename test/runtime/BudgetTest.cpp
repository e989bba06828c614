// What keeps a guest's first frames short: loading under a budget, and costs from an earlier
// session.

#include "FileFormat.h"
#include "Scene.h"
#include "host/Errors.h"

#include <cmath>
#include <numeric>
#include <thread>

namespace modelc::test {

namespace {

MODELC_DEVICE_SUITE(Budget);

/// Every step takes longer.
constexpr double kNoTime = 1e-12;

/// Counts what each call of a load does.
struct Load {
  struct Call {
    modelc_vulkan_progress said;
    uint64_t pipelines, weightBytes;
  };

  explicit Load(const BundleBuilder &builder, double budget) : bundle(builder), app(bundle.get()) {
    options.budget_seconds = budget;
    options.user_data = this;
    options.progress = [](modelc_load_stage stage, uint64_t done, uint64_t, void *self) {
      if (stage == MODELC_LOAD_WEIGHTS)
        static_cast<Load *>(self)->weightBytes = done;
    };
    host::check(create(device, modelc_vulkan_device_create, &app.host));
  }

  modelc_status start() {
    calls.clear();
    return create(model, modelc_model_create, device.get(), bundle.get(), &options);
  }
  /// The first of `calls` is the one that creates the model.
  void run() {
    auto progress = MODELC_VULKAN_MORE;
    for (host::check(start()); note(progress) != MODELC_VULKAN_DONE;)
      app.run([&](VkCommandBuffer commands) {
        host::check(modelc_vulkan_model_record(model.get(), commands, &progress));
      });
  }
  modelc_vulkan_progress note(modelc_vulkan_progress said) {
    uint64_t bytes = weightBytes - std::exchange(notedBytes, weightBytes);
    return calls.emplace_back(Call{said, spy.takeCalls()["vkCreateComputePipelines"], bytes}).said;
  }

  Spy spy;
  TestBundle bundle;
  App app;
  modelc_model_options options{sizeof(options)};
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  std::vector<Call> calls;
  uint64_t weightBytes = 0, notedBytes = 0;
};

TEST_P(Budget, LoadsOneStepInEachCall) {
  constexpr size_t kCount = 300000;
  BundleBuilder m = sumModel(kCount);
  Floats bias(kCount - 4);
  std::iota(bias.begin(), bias.end(), 4);
  m.place(3, 4 * sizeof(float), bias);
  Load load(m, kNoTime);
  load.run();
  ASSERT_GE(load.calls.size(), 7U) << "two pipelines, and five pieces of weights";
  for (size_t index = 0; index < load.calls.size(); ++index) {
    const Load::Call &call = load.calls[index];
    EXPECT_EQ(call.pipelines, index < 2 ? 1U : 0U);
    EXPECT_LE(call.weightBytes, index < 2 ? 0U : 256U << 10);
    EXPECT_EQ(call.said == MODELC_VULKAN_WAIT, GetParam() && call.weightBytes != 0);
  }

  Guest guest(load.app, load.bundle.get(), load.options);
  host::Tensor x = tensorOf("x", Floats(kCount)), y = tensorOf("y", Floats(kCount));
  OwnedFrame frame = guest.frame();
  bias.insert(bias.begin(), {100, 200, 0, 0});
  EXPECT_TRUE(valuesOf<float>(guest.run(frame.get(), runOf({onHost(x), onHost(y)}, {}))[0]) ==
              bias);
}

TEST_P(Budget, DoesAllThatFitsInOneCall) {
  Load load(sumModel(300000), 1000);
  load.run();
  EXPECT_EQ(load.calls[0].pipelines, 2U);
  EXPECT_EQ(load.calls.size(), GetParam() ? 3U : 2U);
}

TEST_P(Budget, CoversTheSelfCheckTheFallbackAndLentThreads) {
  BundleBuilder m = checkedModel();
  plantFault(*m.bundle.programs[0]);
  Load load(m, kNoTime);
  load.options.parallel_for = [](size_t count, void (*task)(void *, size_t), void *data, void *) {
    while (count != 0)
      std::jthread(task, data, --count).join();
  };
  load.run();
  const modelc_model_info &info = *modelc_model_get_info(load.model.get());
  EXPECT_STREQ(info.target, "portable");
  EXPECT_EQ(info.self_check, MODELC_SELF_CHECK_PASSED);
  EXPECT_EQ(std::ranges::count(load.calls, 1U, &Load::Call::pipelines), 4);
  EXPECT_GE(std::ranges::count(load.calls, MODELC_VULKAN_WAIT, &Load::Call::said), 4)
      << "each of the two self-checks has two dispatches";
}

TEST(LoadingBudget, AnAppThatQuitsHalfWayHasNotCrashed) {
  TemporaryFolder folder;
  std::string path = folder.path("model.cache");
  Load load(checkedModel(), kNoTime);
  load.options.cache_path = path.c_str();
  ASSERT_EQ(load.start(), MODELC_OK);
  host::Owned<modelc_session> session;
  EXPECT_EQ(create(session, modelc_session_create, load.model.get(), nullptr), MODELC_NOT_READY);
  EXPECT_FALSE(std::filesystem::exists(path));
  load.run();
  load.run();
  EXPECT_EQ(modelc_model_get_info(load.model.get())->self_check, MODELC_SELF_CHECK_REMEMBERED);
}

TEST(LoadingBudget, RefusesMisuse) {
  Load load(sumModel(), 0);
  for (double budget : {-1.0, double{NAN}}) {
    load.options.budget_seconds = budget;
    EXPECT_TRUE(failedWith(load.start(), MODELC_INVALID_ARGUMENT, "not negative"));
  }
  load.options.budget_seconds = 1;
  load.device = openFreshDevice();
  EXPECT_TRUE(failedWith(load.start(), MODELC_INVALID_ARGUMENT, "only for guest mode"));
}

File saveCosts(const Guest &guest) {
  const void *data = nullptr;
  size_t size = 0;
  host::check(modelc_vulkan_session_save_costs(guest.session.get(), &data, &size));
  return {static_cast<const uint8_t *>(data), static_cast<const uint8_t *>(data) + size};
}

modelc_status restoreCosts(const Guest &guest, const File &costs) {
  return modelc_vulkan_session_restore_costs(guest.session.get(), costs.data(), costs.size());
}

TEST(SavedCosts, GiveANewSessionTheLearntEstimate) {
  Scene scene(checkedModel());
  host::Tensor x = tensorOf("x", Floats(64)), y = tensorOf("y", Floats(64));
  Tensors inputs = {onHost(x), onHost(y)};
  auto estimate = [&](const Guest &guest) {
    OwnedFrame frame = guest.frame();
    modelc_vulkan_run request = runOf(inputs, {});
    host::check(modelc_vulkan_frame_begin(frame.get(), &request));
    return modelc_vulkan_frame_get_info(frame.get())->seconds;
  };
  const double guessed = estimate(scene.guest);
  for (int run = 0; run < 2; ++run) {
    ASSERT_EQ(scene.begin(inputs), MODELC_OK);
    scene.guest.record(scene.frame.get(), 1);
    ASSERT_EQ(scene.poll(), MODELC_OK);
  }
  ASSERT_NE(estimate(scene.guest), guessed);
  const File costs = saveCosts(scene.guest);

  Guest later(scene.app, scene.bundle.get());
  std::vector<File> damaged = {{}, File(costs.begin(), costs.end() - 1), costs};
  damaged.back().push_back(0);
  for (size_t byte = 0; byte < costs.size(); ++byte)
    damaged.emplace_back(costs)[byte] ^= 1;
  for (double factor : {-1.0, double{NAN}, double{INFINITY}}) {
    File &sealed = damaged.emplace_back(costs);
    std::memcpy(&sealed[sealed.size() - sizeof(factor)], &factor, sizeof(factor));
    uint64_t seal = format::checksumOf(&sealed[sizeof(seal)], sealed.size() - sizeof(seal));
    std::memcpy(sealed.data(), &seal, sizeof(seal));
  }
  for (const File &file : damaged)
    EXPECT_TRUE(failedWith(restoreCosts(later, file), MODELC_INVALID_ARGUMENT, "are damaged"));
  EXPECT_EQ(estimate(later), guessed);

  ASSERT_EQ(restoreCosts(later, costs), MODELC_OK);
  EXPECT_EQ(estimate(later), estimate(scene.guest));
  EXPECT_EQ(saveCosts(later), costs);
}

TEST(SavedCosts, FitOnlyTheirOwnBundleAndProgram) {
  Scene scene(checkedModel());
  TestBundle other(sumModel());
  modelc_model_options second{.struct_size = sizeof(second), .program_number = 2};
  for (const File &costs : {saveCosts(Guest(scene.app, other.get())),
                            saveCosts(Guest(scene.app, scene.bundle.get(), second))})
    EXPECT_TRUE(failedWith(restoreCosts(scene.guest, costs), MODELC_INVALID_ARGUMENT,
                           "from another bundle, program"));
  modelc_session *session = scene.guest.session.get();
  EXPECT_EQ(modelc_vulkan_session_restore_costs(session, nullptr, 8), MODELC_INVALID_ARGUMENT);
  EXPECT_EQ(modelc_vulkan_session_save_costs(session, nullptr, nullptr), MODELC_INVALID_ARGUMENT);
}

} // namespace

} // namespace modelc::test
