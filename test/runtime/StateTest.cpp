// Owned mode beyond a plain run: state, steps, waiting later, and cutting long runs.

#include "App.h"
#include "Harness.h"
#include "host/Errors.h"
#include "vulkan/HalfConverter.h"

#include <cmath>

namespace modelc::test {

namespace {

using schema::BufferKind;
constexpr auto kInt32 = schema::ElementType::Int32;

MODELC_DEVICE_SUITE(State);
MODELC_DEVICE_SUITE(Asynchronous);

std::vector<host::Tensor> token(int32_t value) { return {tensorOf<int32_t>("token", {value})}; }

const modelc_tensor &readState(const TestSession &session, const char *name) {
  const modelc_tensor *state = nullptr;
  host::check(modelc_session_read_state(session.session.get(), name, &state));
  return *state;
}

modelc_status writeState(const TestSession &session, const host::Tensor &state) {
  modelc_tensor view = state.view();
  return modelc_session_write_state(session.session.get(), &view);
}

modelc_status runSteps(TestSession &session, const host::Tensor &input, uint32_t steps,
                       uint32_t slots = 0) {
  modelc_run_options options{sizeof(options), steps, slots};
  modelc_tensor view = input.view();
  MODELC_TRY(modelc_session_start(session.session.get(), &view, 1, &options));
  return modelc_session_wait(session.session.get(), UINT64_MAX, &session.outputs);
}

TEST_P(State, GrowsTruncatesAndResets) {
  TestSession session(historyModel());
  modelc_session *handle = session.session.get();
  auto history = [&] { return valuesOf<int32_t>(readState(session, "history")); };
  EXPECT_STREQ(modelc_bundle_get_state(session.bundle.get(), 0)->symbols[0], "past");
  EXPECT_EQ(history(), Ints{});
  for (int32_t value = 1; value <= 6; ++value)
    EXPECT_EQ(session.run<int32_t>(token(value)), Ints{1});
  EXPECT_TRUE(failedWith(session.tryRun(token(7)), MODELC_CHECK_FAILED, "past=7"));
  EXPECT_EQ(history(), (Ints{1, 2, 3, 4, 5, 6}));

  ASSERT_EQ(modelc_session_truncate_state(handle, "history", 3), MODELC_OK);
  ASSERT_EQ(modelc_session_truncate_state(handle, nullptr, 2), MODELC_OK);
  EXPECT_TRUE(failedWith(modelc_session_truncate_state(handle, nullptr, 3), MODELC_INVALID_ARGUMENT,
                         "past=2"));
  EXPECT_TRUE(failedWith(modelc_session_truncate_state(handle, "calls", 0), MODELC_INVALID_ARGUMENT,
                         "does not grow"));
  session.run<int32_t>(token(9));
  EXPECT_EQ(history(), (Ints{1, 2, 9}));
  EXPECT_EQ(valuesOf<int32_t>(readState(session, "calls")), Ints{7});
  int64_t length = 0;
  EXPECT_EQ(modelc_session_get_state_length(handle, "history", &length), MODELC_OK);
  EXPECT_EQ(length, 3);

  // A write after a reset must not be cleared with it.
  ASSERT_EQ(modelc_session_reset_state(handle), MODELC_OK);
  ASSERT_EQ(writeState(session, tensorOf<int32_t>("history", {8})), MODELC_OK);
  EXPECT_EQ(session.run<int32_t>(token(5)), Ints{8});
  EXPECT_EQ(history(), (Ints{8, 5}));
  EXPECT_EQ(valuesOf<int32_t>(readState(session, "calls")), Ints{1});
}

TEST_P(State, IsFloat32ForTheAppWhenItIsStoredAsHalves) {
  // Rows end inside words and inside the converter's chunks.
  constexpr int64_t kLength = runtime::HalfConverter::kChunkElements / 2 + 5;
  TestSession session(halfStateModel(kLength + 2));
  EXPECT_EQ(valuesOf<float>(readState(session, "cache")), Floats{});
  Floats written(3 * kLength);
  for (size_t index = 0; index < written.size(); ++index)
    written[index] = static_cast<float>(index % 2039);
  Floats expected = written;
  std::ranges::copy(Floats{1, -2, 2049, 2051, 65519, 65520, -1e30F, -INFINITY, 0x1p-14F},
                    written.begin());
  std::ranges::copy(Floats{1, -2, 2048, 2052, 65504, INFINITY, -INFINITY, -INFINITY, 0x1p-14F},
                    expected.begin());
  ASSERT_EQ(writeState(session, tensorOf("cache", written, Shape{3, kLength})), MODELC_OK);
  EXPECT_EQ(session.run<uint32_t>({})[0], 0xC0003C00);
  const modelc_tensor &state = readState(session, "cache");
  EXPECT_EQ(state.type, MODELC_TYPE_FLOAT32);
  EXPECT_TRUE(valuesOf<float>(state) == expected);

  ASSERT_EQ(writeState(session, tensorOf("cache", Floats{5, 6, NAN}, Shape{3, 1})), MODELC_OK);
  Floats column = valuesOf<float>(readState(session, "cache"));
  EXPECT_TRUE(column.size() == 3 && column[0] == 5 && column[1] == 6 && std::isnan(column[2]));
}

TEST_P(State, IsDenseForTheAppAndAtItsCapacityOnTheDevice) {
  BundleBuilder m;
  Size rows = m.symbol("rows", 1, 3), past = m.symbol("past", 0, 3), all = m.constant(18);
  m.grow(past, m.binary(schema::Operator::Add, past, m.constant(0)));
  m.tensor(BufferKind::Input, "in", {rows}, 3, kInt32);
  uint32_t state = m.tensor(BufferKind::State, "cache", {rows, past, m.constant(2)}, 18, kInt32);
  uint32_t out = m.tensor(BufferKind::Output, "out", {all}, 18, kInt32);
  m.setSteps({m.segment({{m.dispatch(copyKernel(), all, {state, out})}})});
  TestSession session(m);
  ASSERT_EQ(
      writeState(session, tensorOf<int32_t>("cache", {1, 2, 3, 4, 5, 6, 7, 8}, Shape{2, 2, 2})),
      MODELC_OK);
  EXPECT_EQ(session.run<int32_t>({tensorOf("in", Ints(3))}),
            (Ints{1, 2, 3, 4, 0, 0, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 0, 0}));
  ASSERT_EQ(modelc_session_truncate_state(session.session.get(), nullptr, 1), MODELC_OK);
  EXPECT_EQ(shapeOf(readState(session, "cache")), (Shape{3, 1, 2}));
  EXPECT_EQ(valuesOf<int32_t>(readState(session, "cache")), (Ints{1, 2, 5, 6, 0, 0}));

  auto refuses = [&](const host::Tensor &tensor, const char *part) {
    return failedWith(writeState(session, tensor), MODELC_INVALID_ARGUMENT, part);
  };
  EXPECT_TRUE(refuses(tensorOf("cache", Ints(8), Shape{1, 4, 2}), "past=4"));
  EXPECT_TRUE(refuses(tensorOf("cache", Ints(2)), "takes [rows, past, 2]"));
  EXPECT_TRUE(refuses(tensorOf("cache", Floats(2), Shape{1, 1, 2}), "type float32"));
  EXPECT_TRUE(refuses(tensorOf("other", Ints(2)), "its states are 'cache'"));
}

TEST_P(State, ResetsOneRow) {
  // Rows of bytes start and end inside words.
  BundleBuilder m = sumModel();
  m.tensor(BufferKind::State, "bytes", {m.constant(2), m.symbol("batch", 1, 4), m.constant(7)}, 14,
           schema::ElementType::UInt8);
  TestSession session(m);
  host::Tensor state{"bytes", MODELC_TYPE_UINT8, {2, 3, 7}, std::vector(42, std::byte{9})};
  auto reset = [&](uint32_t axis, int64_t row, const char *name = "bytes") {
    return modelc_session_reset_state_row(session.session.get(), name, axis, row);
  };
  using Rows = std::vector<std::pair<uint32_t, int64_t>>;
  for (const Rows &rows : {Rows{{1, 1}}, Rows{{0, 1}}, Rows{{2, 5}}, Rows{{1, 3}},
                           Rows{{1, 0}, {2, 6}, {1, 2}, {1, 0}}}) {
    ASSERT_EQ(reset(0, 0), MODELC_OK) << "the write comes after it";
    ASSERT_EQ(writeState(session, state), MODELC_OK);
    std::vector<uint8_t> expected(42, 9);
    for (auto [axis, row] : rows) {
      ASSERT_EQ(reset(axis, row), MODELC_OK);
      for (int64_t at = 0; at < 42; ++at)
        if (Shape{at / 21, at / 7 % 3, at % 7}[axis] == row)
          expected[at] = 0;
    }
    EXPECT_EQ(valuesOf<uint8_t>(readState(session, "bytes")), expected);
  }
  for (auto [axis, row] : Rows{{0, 2}, {1, 4}, {1, -1}, {3, 0}})
    EXPECT_TRUE(failedWith(reset(axis, row), MODELC_INVALID_ARGUMENT, "has no row"));
  EXPECT_TRUE(failedWith(reset(0, 0, "other"), MODELC_INVALID_ARGUMENT, "its states are 'bytes'"));
}

TEST_P(State, ResetsARowOnceBeforeTheNextRun) {
  TestSession session(historyModel());
  session.run<int32_t>(token(5));
  session.run<int32_t>(token(6));
  ASSERT_EQ(modelc_session_reset_state_row(session.session.get(), "calls", 0, 0), MODELC_OK);
  session.run<int32_t>(token(7));
  session.run<int32_t>(token(8));
  EXPECT_EQ(valuesOf<int32_t>(readState(session, "calls")), Ints{2});
  EXPECT_EQ(valuesOf<int32_t>(readState(session, "history")), (Ints{5, 6, 7, 8}));

  TestSession halves(halfStateModel(5));
  ASSERT_EQ(writeState(halves, tensorOf("cache", Floats{1, 2, 3, 4, 5, 6}, Shape{3, 2})),
            MODELC_OK);
  ASSERT_EQ(modelc_session_reset_state_row(halves.session.get(), "cache", 0, 1), MODELC_OK);
  EXPECT_EQ(valuesOf<float>(readState(halves, "cache")), (Floats{1, 2, 0, 0, 5, 6}));
}

TEST_P(State, StepsReadATapeAndWriteARing) {
  TestSession session(historyModel());
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(modelc_session_reset_state(session.session.get()), MODELC_OK);
    ASSERT_EQ(runSteps(session, tensorOf<int32_t>("token", {4, 5, 6}, Shape{3, 1}), 3), MODELC_OK);
    EXPECT_EQ(shapeOf(session.outputs[1]), (Shape{3, 1}));
    EXPECT_EQ(valuesOf<int32_t>(session.outputs[1]), (Ints{1, 2, 3}));
    ASSERT_EQ(runSteps(session, token(7)[0], 2, 1), MODELC_OK);
    EXPECT_EQ(valuesOf<int32_t>(session.outputs[1]), Ints{5});
    EXPECT_TRUE(failedWith(runSteps(session, token(8)[0], 2), MODELC_CHECK_FAILED, "past=7"));
    session.run<int32_t>(token(9));
    EXPECT_EQ(valuesOf<int32_t>(readState(session, "history")), (Ints{4, 5, 6, 7, 7, 9}));
  }
  ASSERT_EQ(modelc_session_reset_state(session.session.get()), MODELC_OK);
  EXPECT_TRUE(failedWith(runSteps(session, tensorOf("token", Ints(3), Shape{3, 1}), 2),
                         MODELC_INVALID_ARGUMENT, "tape of 3 steps"));
  EXPECT_TRUE(
      failedWith(runSteps(session, token(1)[0], 2, 3), MODELC_INVALID_ARGUMENT, "ring of 3 slots"));
}

TEST_P(State, StepsMayReadBackButKeepTheirShape) {
  for (bool isDeferred : {false, true}) {
    TestSession session(countModel(isDeferred));
    ASSERT_EQ(runSteps(session, tensorOf<int32_t>("in", {2, 2, 2}, Shape{3, 1}), 3), MODELC_OK);
    EXPECT_EQ(valuesOf<int32_t>(session.outputs[0]), Ints(6, 7));
    EXPECT_TRUE(failedWith(runSteps(session, tensorOf<int32_t>("in", {2, 3}, Shape{2, 1}), 2),
                           MODELC_CHECK_FAILED, "changes its shape"));
    EXPECT_EQ(session.run<int32_t>({tensorOf<int32_t>("in", {8})}), Ints(8, 7));
  }
}

TEST_P(Asynchronous, StartsAndPolls) {
  TestSession session(countModel(false));
  modelc_session *handle = session.session.get();
  host::Tensor input = tensorOf<int32_t>("in", {4});
  modelc_tensor view = input.view();
  EXPECT_TRUE(failedWith(modelc_session_wait(handle, 0, &session.outputs), MODELC_INVALID_ARGUMENT,
                         "no run"));
  for (uint64_t timeout : {0, 1000}) {
    ASSERT_EQ(modelc_session_start(handle, &view, 1, nullptr), MODELC_OK);
    EXPECT_TRUE(failedWith(session.tryRun({input}), MODELC_INVALID_ARGUMENT, "is running"));
    EXPECT_TRUE(
        failedWith(modelc_session_reset_state(handle), MODELC_INVALID_ARGUMENT, "is running"));
    modelc_status status = MODELC_NOT_READY;
    while (status == MODELC_NOT_READY)
      status = modelc_session_wait(handle, timeout, &session.outputs);
    ASSERT_EQ(status, MODELC_OK);
    EXPECT_EQ(valuesOf<int32_t>(session.outputs[0]), Ints(4, 7));
  }
  // The release waits, or the validation layer would object.
  ASSERT_EQ(modelc_session_start(handle, &view, 1, nullptr), MODELC_OK);
}

/// A session whose calls are counted.
struct SpiedSession {
  explicit SpiedSession(const BundleBuilder &builder) : bundle(builder) {
    host::check(createSpiedDevice(device));
    host::check(create(model, modelc_model_create, device.get(), bundle.get(), nullptr));
    host::check(create(session, modelc_session_create, model.get(), nullptr));
  }

  std::map<std::string, uint64_t> run(const std::vector<host::Tensor> &inputs, uint32_t steps = 0) {
    spy.takeCalls();
    modelc_run_options options{sizeof(options), steps};
    host::check(
        modelc_session_start(session.get(), host::viewsOf(inputs).data(), inputs.size(), &options));
    host::check(modelc_session_wait(session.get(), UINT64_MAX, &outputs));
    return spy.takeCalls();
  }

  Spy spy;
  TestBundle bundle;
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  const modelc_tensor *outputs = nullptr;
};

TEST_P(Asynchronous, SubmitsOnceAndReplays) {
  const std::map<std::string, uint64_t> replay = {
      {"vkQueueSubmit", 1}, {"vkResetFences", 1}, {"vkWaitForFences", 1}};
  {
    SpiedSession session(countModel(true));
    for (int32_t k : {1, 2})
      session.run({tensorOf<int32_t>("in", {k})});
    EXPECT_EQ(session.run({tensorOf<int32_t>("in", {5})}), replay);
    EXPECT_EQ(valuesOf<int32_t>(session.outputs[0]), Ints(5, 7));
  }
  SpiedSession session(historyModel());
  EXPECT_EQ(session.run(token(1), 6)["vkQueueSubmit"], 1U);
}

TEST_P(Asynchronous, CutsALongRunIntoManySubmissions) {
  constexpr size_t kCount = 400;
  BundleBuilder m = sumModel(kCount);
  // On any kind of device this is expected to take more pieces than there are recordings.
  m.dispatchAt(0).cost = m.constant(2000000000000);
  SpiedSession session(m);
  std::vector<host::Tensor> inputs = {tensorOf("x", Floats(kCount, 1)),
                                      tensorOf("y", Floats(kCount, 2))};
  Floats expected(kCount, 3);
  expected[0] += 100;
  expected[1] += 200;
  std::vector<uint64_t> submissions;
  for (int run = 0; run < 4; ++run) {
    submissions.push_back(session.run(inputs)["vkQueueSubmit"]);
    EXPECT_TRUE(valuesOf<float>(session.outputs[0]) == expected);
  }
  EXPECT_GE(submissions.front(), 40U);
  // Timestamps have shown that it is quick.
  EXPECT_LT(submissions.back(), submissions.front() / 4);
}

} // namespace

} // namespace modelc::test
