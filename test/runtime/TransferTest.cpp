// Inputs and outputs in the app's buffers, and what a run says it has copied.

#include "App.h"
#include "Harness.h"
#include "host/Errors.h"
#include "modelc/modelc.hpp"

#include <numeric>

namespace modelc::test {

namespace {

constexpr int64_t kCount = 64;
constexpr uint64_t kBytes = kCount * sizeof(float);

MODELC_DEVICE_SUITE(Transfers);

host::Owned<modelc_buffer> createBuffer(modelc_device *device, size_t size) {
  host::Owned<modelc_buffer> buffer;
  host::check(create(buffer, modelc_buffer_create, device, size, nullptr));
  return buffer;
}

float *floatsOf(const host::Owned<modelc_buffer> &buffer) {
  return static_cast<float *>(modelc_buffer_get_info(buffer.get())->data);
}

/// What `sumModel` makes of two inputs that are all `value`.
Floats expectedSum(float value, size_t count = kCount) {
  Floats sum(count, 2 * value);
  sum[0] += 100;
  sum[1] += 200;
  return sum;
}

/// Runs `sumModel` with `data` as both inputs.
modelc_status runSum(modelc_session *session, const float *data, modelc_buffer *destination,
                     const modelc_tensor *&outputs, const Shape &shape = {kCount}) {
  std::array inputs = {tensor("x", data, shape), tensor("y", data, shape)};
  modelc_run_options options{.struct_size = sizeof(options),
                             .steps = shape.size() == 2 ? static_cast<uint32_t>(shape[0]) : 0,
                             .output_buffers = &destination};
  MODELC_TRY(modelc_session_start(session, inputs.data(), inputs.size(), &options));
  return modelc_session_wait(session, UINT64_MAX, &outputs);
}

struct Summer : TestSession {
  Summer() : TestSession(sumModel(kCount)) {}

  Floats sum(const float *data, modelc_buffer *destination = nullptr,
             const Shape &shape = {kCount}) {
    host::check(runSum(session.get(), data, destination, outputs, shape));
    return valuesOf<float>(outputs[0]);
  }
  [[nodiscard]] host::Owned<modelc_buffer> buffer(size_t size, float value = -1) const {
    host::Owned<modelc_buffer> made = createBuffer(device.get(), size);
    std::fill_n(floatsOf(made), size / sizeof(float), value);
    return made;
  }
  [[nodiscard]] const modelc_session_info &info() const {
    return *modelc_session_get_info(session.get());
  }
};

TEST_P(Transfers, TheHostCopiesOnlyWhatIsInNoBuffer) {
  Summer summer;
  uint64_t staged = GetParam() ? kBytes : 0;
  EXPECT_EQ(summer.sum(Floats(kCount, 1).data()), expectedSum(1));
  EXPECT_EQ(summer.info().copy_in.host_bytes, 2 * kBytes);

  auto in = summer.buffer(kBytes, 2), out = summer.buffer(kBytes);
  EXPECT_EQ(summer.sum(floatsOf(in), out.get()), expectedSum(2));
  EXPECT_EQ(summer.outputs[0].data, floatsOf(out));
  EXPECT_EQ(summer.info().copy_in.host_bytes, 0U);
  EXPECT_EQ(summer.info().copy_out.host_bytes, 0U);
  if (GetParam() ||
      modelc_device_get_info(summer.device.get())->kind == MODELC_DEVICE_KIND_SOFTWARE) {
    EXPECT_EQ(summer.info().copy_in.device_bytes, 2 * staged);
    EXPECT_EQ(summer.info().copy_out.device_bytes, staged);
  }

  EXPECT_EQ(summer.sum(Floats(kCount, 3).data()), expectedSum(3));
  EXPECT_EQ(Floats(floatsOf(in), floatsOf(in) + kCount), Floats(kCount, 2));
  EXPECT_EQ(Floats(floatsOf(out), floatsOf(out) + kCount), expectedSum(2));
}

TEST_P(Transfers, AnInputMayLieAnywhereInABuffer) {
  Summer summer;
  auto in = summer.buffer(3 * kBytes);
  std::iota(floatsOf(in), floatsOf(in) + 3 * kCount, 0);
  for (int64_t first : {kCount, int64_t{1}, int64_t{0}, 3 * kCount - 5}) {
    Floats expected = expectedSum(static_cast<float>(first), 5);
    for (size_t index = 0; index < expected.size(); ++index)
      expected[index] += static_cast<float>(2 * index);
    EXPECT_EQ(summer.sum(floatsOf(in) + first, nullptr, {5}), expected);
    EXPECT_EQ(summer.info().copy_in.host_bytes, 0U);
  }
}

TEST_P(Transfers, AnOutputThatDoesNotFitGoesToTheSession) {
  Summer summer;
  auto out = summer.buffer(5 * sizeof(float));
  for (int64_t count : {5, 6, 3, 64}) {
    auto value = static_cast<float>(count);
    EXPECT_EQ(summer.sum(Floats(count, value).data(), out.get(), {count}),
              expectedSum(value, count));
    EXPECT_EQ(summer.outputs[0].data == floatsOf(out), count <= 5);
  }
}

TEST_P(Transfers, BuffersHoldTapesAndRings) {
  Summer summer;
  auto tape = summer.buffer(2 * kBytes, 1), ring = summer.buffer(2 * kBytes);
  auto single = summer.buffer(kBytes);
  std::fill_n(floatsOf(tape) + kCount, kCount, 2);
  Floats expected = expectedSum(1);
  std::ranges::copy(expectedSum(2), std::back_inserter(expected));
  for (auto *out : {&ring, &single}) {
    EXPECT_EQ(summer.sum(floatsOf(tape), out->get(), {2, kCount}), expected);
    EXPECT_EQ(summer.outputs[0].data == floatsOf(*out), out == &ring);
    EXPECT_EQ(summer.info().copy_in.host_bytes, 0U);
  }
}

TEST_P(Transfers, BuffersComeAndGoBetweenRuns) {
  Summer summer;
  for (int run = 0; run < 8; ++run) {
    auto value = static_cast<float>(run);
    auto in = summer.buffer(kBytes, value), out = summer.buffer(kBytes);
    EXPECT_EQ(summer.sum(floatsOf(in), out.get()), expectedSum(value));
    out.reset();
    EXPECT_EQ(valuesOf<float>(summer.outputs[0]), expectedSum(value));
    if (run % 2 == 0)
      EXPECT_EQ(summer.sum(Floats(kCount, 9).data()), expectedSum(9));
  }
}

TEST_P(Transfers, ABufferOutlivesItsDevicesHandle) {
  host::Owned<modelc_buffer> out;
  {
    Summer summer;
    out = summer.buffer(kBytes);
    summer.sum(Floats(kCount, 4).data(), out.get());
  }
  EXPECT_EQ(Floats(floatsOf(out), floatsOf(out) + kCount), expectedSum(4));
}

TEST_P(Transfers, RefusesABufferThatCannotServe) {
  Summer summer, other;
  auto own = summer.buffer(kBytes, 1), foreign = other.buffer(kBytes, 2);
  auto attempt = [&](modelc_buffer *destination) {
    return runSum(summer.session.get(), floatsOf(own), destination, summer.outputs);
  };
  EXPECT_TRUE(failedWith(attempt(own.get()), MODELC_INVALID_ARGUMENT, "already holds input 'x'"));
  EXPECT_TRUE(failedWith(attempt(foreign.get()), MODELC_INVALID_ARGUMENT, "another device"));
  EXPECT_EQ(summer.sum(floatsOf(foreign)), expectedSum(2));
  EXPECT_EQ(summer.info().copy_in.host_bytes, 2 * kBytes);

  host::Owned<modelc_buffer> buffer;
  EXPECT_TRUE(failedWith(create(buffer, modelc_buffer_create, nullptr, 1, nullptr),
                         MODELC_INVALID_ARGUMENT, "device is null"));
  EXPECT_TRUE(
      failedWith(create(buffer, modelc_buffer_create, summer.device.get(), SIZE_MAX, nullptr),
                 MODELC_OUT_OF_MEMORY, "cannot allocate"));
  EXPECT_EQ(summer.sum(floatsOf(own), summer.buffer(0).get()), expectedSum(1));
}

TEST_P(Transfers, TakingTurnsWithTwoBuffersOnlyReplays) {
  Spy spy;
  TestBundle bundle(sumModel(kCount));
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  host::check(createSpiedDevice(device));
  host::check(create(model, modelc_model_create, device.get(), bundle.get(), nullptr));
  host::check(create(session, modelc_session_create, model.get(), nullptr));
  std::array buffers = {createBuffer(device.get(), kBytes), createBuffer(device.get(), kBytes)};
  std::fill_n(floatsOf(buffers[0]), kCount, 1);
  const modelc_tensor *outputs = nullptr;
  // Each run reads the output of the one before.
  for (size_t run = 0; run < 10; ++run) {
    if (run == 6)
      spy.takeCalls();
    host::check(
        runSum(session.get(), floatsOf(buffers[run % 2]), buffers[1 - run % 2].get(), outputs));
  }
  EXPECT_EQ(valuesOf<float>(outputs[0]).back(), 1024);
  auto calls = spy.takeCalls();
  EXPECT_EQ(calls["vkQueueSubmit"], 4U);
  EXPECT_EQ(calls["vkBeginCommandBuffer"] + calls["vkUpdateDescriptorSets"] + calls["calloc"], 0U);
}

TEST_P(Transfers, TheWrapperOwnsBuffers) {
  File file = sumModel(kCount).finish();
  auto bundle = Bundle::openMemory(file.data(), file.size());
  auto device =
      Device::create({.get_instance_proc_addr = reinterpret_cast<void (*)()>(Spy::systemLoader())});
  auto session = Session::create(*Model::create(*device, *bundle));
  auto in = Buffer::create(*device, kBytes), out = Buffer::create(*device, kBytes);
  ASSERT_TRUE(session && in && out);
  std::fill_n(in->data<float>(), kCount, 5);
  const Shape shape = {kCount};
  modelc_buffer *destination = out->get();
  ASSERT_TRUE(
      session->start({tensor("x", in->data<float>(), shape), tensor("y", in->data<float>(), shape)},
                     {.output_buffers = &destination}));
  ASSERT_TRUE(session->wait());
  EXPECT_EQ(Floats(out->data<float>(), out->data<float>() + kCount), expectedSum(5));
  EXPECT_EQ(session->info().copy_in.host_bytes, 0U);
}

} // namespace

} // namespace modelc::test
