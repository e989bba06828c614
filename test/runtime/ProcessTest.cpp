// What belongs to a whole process: the shared instance, and a fork. Each test runs in a new one.

#include "App.h"
#include "Harness.h"
#include "host/DeviceProfile.h"
#include "vulkan/Device.h"

#include <thread>

namespace modelc::test {

namespace {

/// Each instance has its own list of physical devices.
const modelc_device_info *infoOfNewDevice() {
  return modelc_device_get_info(host::openDevice("").get());
}

std::vector<host::Tensor> inputs(float x) {
  return {tensorOf("x", Floats{x}), tensorOf("y", Floats{1})};
}

TEST(Process, MayHaveNoDeviceUntilADriverAppears) {
  inNewProcess([] {
    {
      TemporaryFolder folder;
      ScopedVariable drivers("VK_DRIVER_FILES", folder.path("absent.json").c_str());
      host::Owned<modelc_device> device;
      EXPECT_TRUE(failedWith(create(device, modelc_device_create, nullptr), MODELC_NO_DEVICE,
                             "no Vulkan device was found"));
      EXPECT_TRUE(contains(host::queryDeviceProfile().error, "no Vulkan device was found"));
      EXPECT_EQ(verify(sumModel().finish()), MODELC_OK);
    }
    EXPECT_TRUE(infoOfNewDevice()->is_default);
  });
}

TEST(Process, SharesOneInstanceUntilADeviceIsLost) {
  inNewProcess([] {
    std::array<const modelc_device_info *, 6> infos{};
    {
      std::vector<std::jthread> threads;
      for (const modelc_device_info *&info : infos)
        threads.emplace_back([&] { info = infoOfNewDevice(); });
    }
    EXPECT_EQ(std::ranges::count(infos, infoOfNewDevice()), 6);

    host::Owned<modelc_device> device = host::openDevice("");
    reinterpret_cast<runtime::Device *>(device.get())->check(VK_ERROR_DEVICE_LOST, "go on");
    EXPECT_NE(infoOfNewDevice(), infos[0]);
  });
}

// ThreadSanitizer does not support new threads after a fork, and Windows has none.
#if !defined(__SANITIZE_THREAD__) && !defined(_WIN32)
TEST(Process, AForkedChildLeavesItsParentsObjectsAlone) {
  inNewProcess([] {
    TestSession parent(sumModel());
    EXPECT_EQ(parent.run<float>(inputs(1)), Floats{102});
    inForkedChild([&] {
      EXPECT_TRUE(failedWith(parent.tryRun(inputs(2)), MODELC_DEVICE_LOST, "forked"));
      EXPECT_EQ(modelc_session_reset_state(parent.session.get()), MODELC_DEVICE_LOST);
      host::Owned<modelc_session> session;
      EXPECT_EQ(create(session, modelc_session_create, parent.model.get(), nullptr),
                MODELC_DEVICE_LOST);
      host::Owned<modelc_model> model;
      EXPECT_EQ(
          create(model, modelc_model_create, parent.device.get(), parent.bundle.get(), nullptr),
          MODELC_DEVICE_LOST);
      parent.session.reset();
      parent.model.reset();
      parent.device.reset();
    });
    EXPECT_EQ(parent.run<float>(inputs(3)), Floats{104});
  });
}

TEST(Process, AForkedChildStartsItsOwnDriverUnlessTheParentIsBusy) {
  if (!reinterpret_cast<runtime::Device *>(openFreshDevice().get())->physical().restartsAfterFork)
    GTEST_SKIP() << "this driver cannot start again after a fork";
  inNewProcess([] {
    const modelc_device_info *parentsInfo = infoOfNewDevice();
    TestSession parent(sumModel());
    parent.run<float>(inputs(1));
    inForkedChild([&] {
      EXPECT_NE(infoOfNewDevice(), parentsInfo);
      EXPECT_EQ(TestSession(sumModel()).run<float>(inputs(2)), Floats{103});
    });

    std::vector<host::Tensor> tensors = inputs(3);
    ASSERT_EQ(modelc_session_start(parent.session.get(), host::viewsOf(tensors).data(), 2, nullptr),
              MODELC_OK);
    inForkedChild([&] {
      EXPECT_EQ(modelc_session_wait(parent.session.get(), UINT64_MAX, &parent.outputs),
                MODELC_DEVICE_LOST);
      host::Owned<modelc_device> device;
      EXPECT_TRUE(failedWith(create(device, modelc_device_create, nullptr), MODELC_NO_DEVICE,
                             "was loading or running a model"));
      parent.session.reset();
    });
    ASSERT_EQ(modelc_session_wait(parent.session.get(), UINT64_MAX, &parent.outputs), MODELC_OK);
    EXPECT_EQ(valuesOf<float>(parent.outputs[0]), Floats{104});
  });
}
#endif

} // namespace

} // namespace modelc::test
