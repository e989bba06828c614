// Guest mode, under synchronisation validation.

#include "Scene.h"
#include "host/Errors.h"

#include <cmath>
#include <mutex>
#include <numeric>
#include <thread>

namespace modelc::test {

namespace {

using schema::BufferKind;
using Said = std::vector<modelc_vulkan_progress>;
constexpr auto kDone = MODELC_VULKAN_DONE;
constexpr auto kWait = MODELC_VULKAN_WAIT;

MODELC_DEVICE_SUITE(AsGuest);

TEST_P(AsGuest, UsesTheAppsBuffersInPlaceOrByCopy) {
  Scene scene(sumModel());
  EXPECT_EQ(scene.guest.loadingRounds > 0, GetParam());
  uint64_t capacity = modelc_model_get_info(scene.guest.model.get())->input_bytes[0];
  ASSERT_EQ(capacity, 64 * sizeof(float));
  const int64_t length = 3;
  // Storage usage alone allows no copy, and the other two ranges cannot be bound.
  auto make = [&](int kind) {
    if (kind == 0)
      return scene.app.buffer(kStorage, capacity, 512);
    return kind == 1 ? scene.app.buffer(kStorage | kCopyUsage, capacity, 4)
                     : scene.app.buffer(kStorage | kCopyUsage, 12);
  };
  for (int kind : {0, 1, 2, 0}) {
    AppBuffer x = make(kind), y = make((kind + 1) % 3), sum = make(kind);
    auto extra = static_cast<float>(kind);
    x.write<float>({1, 2, 3 + extra});
    y.write<float>({10, 20, 30});
    const modelc_tensor *outputs = scene.guest.run(
        scene.frame.get(), runOf({inBuffer("x", length, x), inBuffer("y", length, y)},
                                 {{.name = "sum", .buffer = sum}}));
    EXPECT_EQ(sum.read<float>(3), (Floats{111, 222, 33 + extra}));
    EXPECT_EQ(shapeOf(outputs[0]), Shape{3});
    EXPECT_EQ(outputs[0].data, nullptr);
  }
}

TEST_P(AsGuest, GivesKernelsTheAddressesOfTheAppsBuffers) {
  if (!(modelc_device_get_info(host::openDevice("").get())->features &
        MODELC_FEATURE_BUFFER_DEVICE_ADDRESS))
    GTEST_SKIP() << "the device has no buffer device addresses";
  BundleBuilder m;
  Size three = m.constant(3);
  uint32_t in = m.tensor(BufferKind::Input, "in", {three}, 3);
  uint32_t out = m.tensor(BufferKind::Output, "out", {three}, 3);
  m.setSteps({m.segment({{m.dispatch(copyKernel(), three, {in, out})}})});
  m.copyProgram("portable");
  schema::ProgramT &addressed = *m.bundle.programs[0];
  addressed.requirements->features = {schema::Feature::BufferDeviceAddress};
  *addressed.kernels[0] = makeKernel(R"(
    %halves = OpCompositeConstruct %uint2 %r1 %r2
    %source = OpBitcast %toPhysical %halves
    %pointer = OpAccessChain %toPhysicalWord %source %zero %i
    %value = OpLoad %uint %pointer Aligned 4
    OpStore %p1 %value)",
                                     2, 3, /*usesAddresses=*/true);
  addressed.dispatches[0]->record.push_back(std::make_unique<schema::RecordFieldT>(
      schema::RecordFieldT{.kind = schema::FieldKind::Address, .buffer = in}));

  StrictSpy spy;
  TestBundle bundle(m);
  for (bool enablesNeeds : {true, false}) {
    App app(enablesNeeds ? bundle.get() : nullptr);
    Guest guest(app, bundle.get());
    const modelc_model_info &info = *modelc_model_get_info(guest.model.get());
    EXPECT_EQ(info.program_index, enablesNeeds ? 0U : 1U);
    EXPECT_EQ(static_cast<bool>(contains(info.reason, "needs buffer_device_address")),
              !enablesNeeds);
    OwnedFrame frame = guest.frame();
    for (float first : {1.F, 5.F}) {
      AppBuffer buffer = app.buffer(kStorage, 16, 256);
      buffer.write<float>({first, 2, 3});
      EXPECT_EQ(valuesOf<float>(guest.run(frame.get(), runOf({inBuffer("in", 3, buffer)}, {}))[0]),
                (Floats{first, 2, 3}));
    }
  }
}

TEST_P(AsGuest, KeepsThreeFramesInFlight) {
  Scene scene(historyModel());
  std::vector<OwnedFrame> frames;
  for (int32_t token : {4, 5, 6}) {
    modelc_vulkan_frame *frame = frames.emplace_back(scene.guest.frame()).get();
    host::Tensor input = tensorOf<int32_t>("token", {token});
    Tensors inputs = {onHost(input)};
    modelc_vulkan_run request = runOf(inputs, {});
    ASSERT_EQ(modelc_vulkan_frame_begin(frame, &request), MODELC_OK);
    VkCommandBuffer commands = scene.app.begin();
    ASSERT_EQ(modelc_vulkan_frame_record(frame, commands, 0, &scene.progress), MODELC_OK);
    EXPECT_EQ(scene.progress, kDone);
    EXPECT_EQ(modelc_vulkan_frame_poll(frame, &scene.results), MODELC_NOT_READY);
    scene.app.submit(commands);
  }
  AppBuffer history = scene.app.buffer(kCopyUsage, 12, 4);
  scene.app.run([&](VkCommandBuffer commands) {
    modelc_vulkan_tensor state{.name = "history", .buffer = history};
    EXPECT_EQ(modelc_vulkan_session_read_state(scene.guest.session.get(), commands, &state),
              MODELC_OK);
  });
  EXPECT_EQ(history.read<int32_t>(3), (Ints{4, 5, 6}));
  for (int32_t index = 0; index < 3; ++index) {
    ASSERT_EQ(modelc_vulkan_frame_poll(frames[index].get(), &scene.results), MODELC_OK);
    EXPECT_EQ(valuesOf<int32_t>(scene.results[1]), Ints{index + 1});
  }
}

TEST_P(AsGuest, WritesAStateAndRunsStepsFromATapeIntoARing) {
  Scene scene(historyModel());
  AppBuffer history = scene.app.buffer(kCopyUsage, 8), tape = scene.app.buffer(kCopyUsage, 12, 4),
            ring = scene.app.buffer(kCopyUsage, 8, 12);
  history.write<int32_t>({9, 8});
  tape.write<int32_t>({1, 2, 3});
  const Shape shape = {3, 1};
  Tensors inputs = {{"token", MODELC_TYPE_INT32, 2, shape.data(), nullptr, tape}};
  Tensors outputs = {{.name = "length", .buffer = ring}};
  modelc_vulkan_run request = runOf(inputs, outputs);
  request.steps = 3;
  request.ring_slots = 2;
  scene.app.run([&](VkCommandBuffer commands) {
    const int64_t length = 2;
    modelc_vulkan_tensor state = inBuffer("history", length, history, MODELC_TYPE_INT32);
    ASSERT_EQ(modelc_vulkan_session_write_state(scene.guest.session.get(), commands, &state),
              MODELC_OK);
    ASSERT_EQ(modelc_vulkan_frame_begin(scene.frame.get(), &request), MODELC_OK);
    ASSERT_EQ(scene.record(commands), MODELC_OK);
  });
  ASSERT_EQ(scene.poll(), MODELC_OK);
  EXPECT_EQ(valuesOf<int32_t>(scene.results[0]), (Ints{9, 9}));
  EXPECT_EQ(ring.read<int32_t>(2), (Ints{5, 4}));
}

TEST_P(AsGuest, ConvertsAStateThatIsStoredAsHalves) {
  Scene scene(halfStateModel(5));
  AppBuffer in = scene.app.buffer(kCopyUsage, 24, 4), out = scene.app.buffer(kCopyUsage, 24, 8);
  in.write<float>({1, -2, 2049, 0.5, 1e9, 6});
  const Shape shape = {3, 2};
  modelc_vulkan_tensor written = {"cache", MODELC_TYPE_FLOAT32, 2, shape.data(), nullptr, in};
  modelc_vulkan_tensor read = {.name = "cache", .buffer = out};
  scene.app.run([&](VkCommandBuffer commands) {
    modelc_session *session = scene.guest.session.get();
    ASSERT_EQ(modelc_vulkan_session_write_state(session, commands, &written), MODELC_OK);
    ASSERT_EQ(modelc_vulkan_session_read_state(session, commands, &read), MODELC_OK);
  });
  EXPECT_EQ(out.read<float>(6), (Floats{1, -2, 2048, 0.5, INFINITY, 6}));
}

TEST_P(AsGuest, StopsAtAReadBackAndResumes) {
  Scene scene(countModel(false));
  ASSERT_EQ(scene.begin({onHost(tensorOf<int32_t>("in", {3}))}), MODELC_OK);
  scene.app.run([&](VkCommandBuffer commands) {
    EXPECT_EQ(scene.record(commands), MODELC_OK);
    EXPECT_EQ(scene.progress, kWait);
    EXPECT_EQ(scene.record(commands), MODELC_NOT_READY);
  });
  EXPECT_EQ(scene.poll(), MODELC_NOT_READY);
  EXPECT_EQ(scene.guest.record(scene.frame.get()), Said{kDone});
  ASSERT_EQ(scene.poll(), MODELC_OK);
  EXPECT_EQ(valuesOf<int32_t>(scene.results[0]), Ints(3, 7));
}

TEST_P(AsGuest, LeavesACountOnTheDeviceAndPollsItsCheck) {
  for (bool isDeferred : {true, false}) {
    Scene scene(countModel(isDeferred));
    AppBuffer draw = scene.app.buffer(kCopyUsage, 16), out = scene.app.buffer(kCopyUsage, 20);
    modelc_vulkan_count count{"k", draw.handle, 4};
    auto record = [&](int32_t k) {
      host::Tensor input = tensorOf<int32_t>("in", {k});
      Tensors inputs = {onHost(input)}, outputs = {{.name = "out", .buffer = out}};
      modelc_vulkan_run request = runOf(inputs, outputs);
      request.counts = &count;
      request.count_count = 1;
      host::check(modelc_vulkan_frame_begin(scene.frame.get(), &request));
      return scene.guest.record(scene.frame.get());
    };
    EXPECT_EQ(record(5), (isDeferred ? Said{kDone} : Said{kWait, kDone}));
    EXPECT_EQ(draw.read<int32_t>(3), (Ints{0, 5, 0}));
    EXPECT_EQ(out.read<int32_t>(5), Ints(5, 7));
    EXPECT_EQ(shapeOf(modelc_vulkan_frame_get_info(scene.frame.get())->outputs[0]),
              Shape{isDeferred ? -1 : 5});
    ASSERT_EQ(scene.poll(), MODELC_OK);
    EXPECT_EQ(shapeOf(scene.results[0]), Shape{5});
    if (!isDeferred)
      continue;
    record(9);
    EXPECT_TRUE(failedWith(scene.poll(), MODELC_CHECK_FAILED, "k=9"));
    EXPECT_EQ(scene.results, nullptr);
    record(6);
    EXPECT_TRUE(failedWith(scene.poll(), MODELC_INVALID_ARGUMENT, "takes 24 bytes"));
  }
}

TEST_P(AsGuest, FeedsOneSessionFromAnotherInTheAppsMemory) {
  StrictSpy spy;
  TestBundle bundle(checkedModel());
  App app(bundle.get(), VK_API_VERSION_1_3);
  app.supplyMemory();
  {
    Guest first(app, bundle.get()), second(app, bundle.get());
    EXPECT_EQ(modelc_model_get_info(first.model.get())->self_check, MODELC_SELF_CHECK_PASSED);
    OwnedFrame producer = first.frame(), consumer = second.frame();
    AppBuffer between = app.buffer(kStorage, 256);
    host::Tensor x = tensorOf<float>("x", {1, 2, 3}), y = tensorOf<float>("y", {1, 1, 1});
    auto record = [&](modelc_vulkan_frame *frame, VkCommandBuffer commands,
                      const modelc_vulkan_run &request) {
      modelc_vulkan_progress progress{};
      host::check(modelc_vulkan_frame_begin(frame, &request));
      host::check(modelc_vulkan_frame_record(frame, commands, 0, &progress));
    };
    app.run([&](VkCommandBuffer commands) {
      record(producer.get(), commands,
             runOf({onHost(x), onHost(y)}, {{.name = "sum", .buffer = between}}));
      int64_t length = modelc_vulkan_frame_get_info(producer.get())->outputs[0].shape[0];
      record(consumer.get(), commands, runOf({inBuffer("x", length, between), onHost(y)}, {}));
    });
    const modelc_tensor *outputs = nullptr;
    ASSERT_EQ(modelc_vulkan_frame_poll(consumer.get(), &outputs), MODELC_OK);
    EXPECT_EQ(valuesOf<float>(outputs[0]), (Floats{203, 404, 5}));
  }
  EXPECT_GT(app.suppliedCount, 0);
  EXPECT_EQ(app.liveSuppliedCount, 0);
  EXPECT_FALSE(spy.takeCalls().contains("vkAllocateMemory"));
}

TEST_P(AsGuest, DividesDispatchesToKeepABudget) {
  constexpr size_t kCount = 20000;
  BundleBuilder m = sumModel(kCount);
  m.dispatchAt(0).cost = m.dispatchAt(1).cost = m.constant(1000000000);
  Scene scene(m);
  Floats values(kCount), expected(kCount);
  std::iota(values.begin(), values.end(), 0);
  std::iota(expected.begin(), expected.end(), 1);
  expected[0] += 100;
  expected[1] += 200;
  host::Tensor x = tensorOf("x", values), y = tensorOf("y", Floats(kCount, 1));
  auto estimate = [&] { return modelc_vulkan_frame_get_info(scene.frame.get())->seconds; };
  std::vector<double> estimates;
  for (int run = 0; run < 3; ++run) {
    ASSERT_EQ(scene.begin({onHost(x), onHost(y)}), MODELC_OK);
    estimates.push_back(estimate());
    size_t slices = scene.guest.record(scene.frame.get(), estimate() / 6.5).size();
    if (run == 0)
      EXPECT_EQ(slices, 7U);
    ASSERT_EQ(scene.poll(), MODELC_OK);
    EXPECT_TRUE(valuesOf<float>(scene.results[0]) == expected);
  }
  // The second run was measured.
  EXPECT_EQ(estimates[1], estimates[0]);
  EXPECT_NE(estimates[2], estimates[0]);

  host::Tensor shortX = tensorOf("x", Floats(9)), shortY = tensorOf("y", Floats(9));
  ASSERT_EQ(scene.begin({onHost(shortX), onHost(shortY)}), MODELC_OK);
  EXPECT_EQ(scene.guest.record(scene.frame.get(), 1e-30).size(), 6U) << "one workgroup a slice";
}

TEST_P(AsGuest, RatesADispatchOfFewThreadsByTheWorkOfOne) {
  BundleBuilder m = sumModel(20000);
  m.dispatchAt(0).cost = m.constant(1000000000);
  Scene scene(m);
  auto estimate = [&](size_t count) {
    host::Tensor x = tensorOf("x", Floats(count)), y = tensorOf("y", Floats(count));
    EXPECT_EQ(scene.begin({onHost(x), onHost(y)}), MODELC_OK);
    return modelc_vulkan_frame_get_info(scene.frame.get())->seconds;
  };
  EXPECT_GT(estimate(2), 5 * estimate(20000));
}

TEST_P(AsGuest, RecordsSessionsOnSeparateThreads) {
  Scene scene(sumModel());
  std::vector<host::Owned<modelc_session>> sessions(2);
  std::vector<OwnedFrame> frames(2);
  // The app has one command pool and one queue, which serve one thread at a time.
  std::mutex pool;
  auto work = [&](size_t index) {
    host::check(create(sessions[index], modelc_session_create, scene.guest.model.get(), nullptr));
    host::check(create(frames[index], modelc_vulkan_frame_create, sessions[index].get()));
    for (size_t count = 1; count < 10; ++count) {
      auto value = static_cast<float>(index + count);
      host::Tensor x = tensorOf("x", Floats(count, value)), y = tensorOf("y", Floats(count));
      Tensors inputs = {onHost(x), onHost(y)};
      modelc_vulkan_run request = runOf(inputs, {});
      ASSERT_EQ(modelc_vulkan_frame_begin(frames[index].get(), &request), MODELC_OK);
      {
        std::scoped_lock lock(pool);
        scene.guest.record(frames[index].get());
      }
      const modelc_tensor *outputs = nullptr;
      ASSERT_EQ(modelc_vulkan_frame_poll(frames[index].get(), &outputs), MODELC_OK);
      EXPECT_EQ(valuesOf<float>(outputs[0])[0], value + 100);
    }
  };
  std::jthread one(work, 0);
  std::jthread other(work, 1);
}

TEST(GuestApi, RefusesMisuse) {
  Scene scene(sumModel());
  host::Tensor x = tensorOf<float>("x", {1, 2}), y = tensorOf<float>("y", {1, 2});
  auto refuses = [](modelc_status status, const char *part) {
    return failedWith(status, MODELC_INVALID_ARGUMENT, part);
  };
  const modelc_tensor *outputs = nullptr;
  EXPECT_TRUE(refuses(modelc_session_run(scene.guest.session.get(), nullptr, 0, &outputs),
                      "never submits"));
  EXPECT_TRUE(refuses(scene.poll(), "no run"));
  EXPECT_TRUE(refuses(scene.begin({onHost(x), inBuffer("y", 2, scene.app.buffer(kCopyUsage, 4))}),
                      "takes 8 bytes"));
  EXPECT_TRUE(refuses(scene.begin({onHost(x), inBuffer("y", 2, scene.app.buffer(kStorage, 8))}),
                      "lacks TRANSFER_SRC"));
  EXPECT_TRUE(
      refuses(scene.begin({onHost(x), onHost(y)}, {{.name = "total"}}), "its outputs are 'sum'"));

  ASSERT_EQ(scene.begin({onHost(x), onHost(y)}), MODELC_OK);
  OwnedFrame later = scene.guest.frame();
  scene.guest.run(later.get(), runOf({onHost(x), onHost(y)}, {}));
  scene.app.run([&](VkCommandBuffer commands) {
    EXPECT_TRUE(refuses(scene.record(commands, -1), "budget"));
    EXPECT_TRUE(refuses(scene.record(commands), "has been dropped"));
  });

  host::Owned<modelc_device> device;
  modelc_vulkan_host host = scene.app.host;
  host.queue_family = 99;
  EXPECT_TRUE(failedWith(create(device, modelc_vulkan_device_create, &host), MODELC_NO_DEVICE,
                         "family 99"));
  host.device = VK_NULL_HANDLE;
  EXPECT_TRUE(refuses(create(device, modelc_vulkan_device_create, &host), "device is null"));
  OwnedFrame frame;
  EXPECT_TRUE(
      refuses(create(frame, modelc_vulkan_frame_create, TestSession(sumModel()).session.get()),
              "not from modelc_vulkan_device_create"));

  BundleBuilder demanding = sumModel();
  demanding.program().requirements->subgroup_size = 3;
  modelc_vulkan_needs *needs = nullptr;
  EXPECT_TRUE(
      failedWith(modelc_vulkan_query_needs(&scene.app.host, TestBundle(demanding).get(), &needs),
                 MODELC_UNSUPPORTED, "3 lanes"));
}

TEST_P(AsGuest, RecordsTheSelfCheckAndFallsBack) {
  BundleBuilder m = checkedModel();
  plantFault(*m.bundle.programs[0]);
  Scene scene(m);
  EXPECT_STREQ(modelc_model_get_info(scene.guest.model.get())->target, "portable");
  EXPECT_EQ(scene.guest.loadingRounds, GetParam() ? 4 : 2);

  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  ASSERT_EQ(
      create(model, modelc_model_create, scene.guest.device.get(), scene.bundle.get(), nullptr),
      MODELC_OK);
  EXPECT_EQ(create(session, modelc_session_create, model.get(), nullptr), MODELC_NOT_READY);
  scene.app.run([&](VkCommandBuffer commands) {
    EXPECT_EQ(modelc_vulkan_model_record(model.get(), commands, &scene.progress), MODELC_OK);
    EXPECT_EQ(modelc_vulkan_model_record(model.get(), commands, &scene.progress), MODELC_NOT_READY);
  });
}

} // namespace

} // namespace modelc::test
