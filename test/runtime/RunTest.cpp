#include "FileFormat.h"
#include "Harness.h"

#include <cmath>
#include <numeric>
#include <thread>

namespace modelc::test {

namespace {

using schema::BufferKind;
using schema::Operator;
constexpr auto kInt32 = schema::ElementType::Int32;

MODELC_DEVICE_SUITE(Running);

std::vector<host::Tensor> sumInputs(size_t count, float y = 1) {
  Floats x(count);
  std::iota(x.begin(), x.end(), 0);
  return {tensorOf("y", Floats(count, y)), tensorOf("x", x)};
}

Floats expectedSum(size_t count, float y = 1) {
  Floats sum(count);
  std::iota(sum.begin(), sum.end(), y);
  for (size_t index = 0; index < std::min<size_t>(count, 2); ++index)
    sum[index] += index == 0 ? 100 : 200;
  return sum;
}

TEST_P(Running, OneSessionServesEverySize) {
  TestSession session(sumModel());
  float y = 0;
  // From 5 to 6 only the records change, and 0 runs nothing.
  for (size_t count : {5, 5, 6, 64, 0, 1, 33, 0, 0, 5}) {
    ++y;
    EXPECT_EQ(session.run<float>(sumInputs(count, y)), expectedSum(count, y));
    EXPECT_STREQ(session.outputs[0].name, "sum");
  }
}

TEST_P(Running, SplitsAGridAboveTheLimit) {
  constexpr size_t kCount = (2 * 65535 + 7) * kWorkgroupSize - 1;
  TestSession session(sumModel(kCount));
  EXPECT_TRUE(session.run<float>(sumInputs(kCount)) == expectedSum(kCount));
}

TEST_P(Running, UploadsWeightsLargerThanTheStagingBuffer) {
  constexpr size_t kCount = format::kStagingBytes / 4 + 1000;
  Ints weights(kCount);
  std::iota(weights.begin(), weights.end(), 1);
  BundleBuilder m;
  uint32_t constant = m.buffer(BufferKind::Constant, kCount + 8);
  m.place(constant, 12, weights);
  // Only the last kilobytes are copied out. They span the end of the first upload.
  constexpr size_t kFirst = kCount - 1000 - 64;
  Size count = m.constant(kCount + 8 - kFirst);
  uint32_t out = m.tensor(BufferKind::Output, "out", {count}, 2000, kInt32);
  m.setSteps({m.segment({{m.dispatch(copyKernel(), count, {constant, out})}})});
  m.dispatchAt(0).bindings[0]->offset = kFirst * 4;
  m.dispatchAt(0).bindings[0]->size -= kFirst * 4;

  Ints expected(weights.begin() + kFirst - 3, weights.end());
  expected.resize(expected.size() + 5);
  EXPECT_EQ(TestSession(m).run<int32_t>({}), expected);
}

TEST_P(Running, PassesDeviceAddresses) {
  if (!(modelc_device_get_info(host::openDevice("").get())->features &
        MODELC_FEATURE_BUFFER_DEVICE_ADDRESS))
    GTEST_SKIP() << "the device has no buffer device addresses";
  BundleBuilder m;
  m.program().requirements->features = {schema::Feature::BufferDeviceAddress};
  uint32_t in = m.tensor(BufferKind::Input, "in", {m.constant(5)}, 5, kInt32);
  uint32_t out = m.tensor(BufferKind::Output, "out", {m.constant(3)}, 3, kInt32);
  schema::KernelT kernel = makeKernel(R"(
    %halves = OpCompositeConstruct %uint2 %r1 %r2
    %source = OpBitcast %toPhysical %halves
    %pointer = OpAccessChain %toPhysicalWord %source %zero %i
    %value = OpLoad %uint %pointer Aligned 4
    OpStore %p0 %value)",
                                      1, 3, /*usesAddresses=*/true);
  m.setSteps({m.segment({{m.dispatch(kernel, m.constant(3), {out}, {0})}})});
  *m.dispatchAt(0).record[1] = {.kind = schema::FieldKind::Address, .buffer = in, .offset = 8};
  EXPECT_EQ(TestSession(m).run<int32_t>({tensorOf<int32_t>("in", {1, 2, 3, 4, 5})}),
            (Ints{3, 4, 5}));
}

TEST_P(Running, PoisonsArenasAndOutputsBeforeEachRun) {
  BundleBuilder m;
  Size n = m.symbol("n", 0, 1);
  Size one = m.constant(1);
  uint32_t in = m.tensor(BufferKind::Input, "in", {n}, 1);
  uint32_t arena = m.buffer(BufferKind::Arena, 1);
  uint32_t viaArena = m.tensor(BufferKind::Output, "via_arena", {}, 1);
  uint32_t direct = m.tensor(BufferKind::Output, "direct", {}, 1);
  m.setSteps({m.segment(
      {{m.dispatch(copyKernel(), n, {in, arena}), m.dispatch(copyKernel(), n, {in, direct})},
       {m.dispatch(copyKernel(), one, {arena, viaArena})}})});
  TestSession session(m);
  EXPECT_EQ(session.run<float>({tensorOf<float>("in", {3})}), Floats{3});
  EXPECT_TRUE(std::isnan(session.run<float>({tensorOf<float>("in", {})})[0]));
  EXPECT_TRUE(std::isnan(valuesOf<float>(session.outputs[1])[0]));
}

TEST_P(Running, StateStartsAtZeroAndBelongsToOneSession) {
  BundleBuilder m;
  Size two = m.constant(2);
  uint32_t state = m.tensor(BufferKind::State, "count", {two}, 2, kInt32);
  uint32_t out = m.tensor(BufferKind::Output, "out", {two}, 2, kInt32);
  m.setSteps({m.segment({{m.dispatch(incrementKernel(), two, {state}, {m.constant(5)})},
                         {m.dispatch(copyKernel(), two, {state, out})}})});
  TestSession session(m);
  EXPECT_EQ(session.run<int32_t>({}), (Ints{5, 5}));
  EXPECT_EQ(session.run<int32_t>({}), (Ints{10, 10}));

  modelc_session *second = nullptr;
  ASSERT_EQ(modelc_session_create(session.model.get(), nullptr, &second), MODELC_OK);
  session.session.reset(second);
  EXPECT_EQ(session.run<int32_t>({}), (Ints{5, 5}));
}

TEST_P(Running, ReportsTheStatusWordAndRecovers) {
  BundleBuilder m;
  uint32_t code = m.tensor(BufferKind::Input, "code", {m.symbol("n", 0, 1)}, 1, kInt32);
  uint32_t status = m.buffer(BufferKind::Status, 1);
  m.program().failures.push_back(std::make_unique<schema::FailureT>(
      schema::FailureT{.node = "node 'pick'", .message = "an index is out of range"}));
  m.setSteps({m.segment({{m.dispatch(copyKernel(), 0, {code, status})}})});
  TestSession session(m);
  EXPECT_TRUE(failedWith(session.tryRun({tensorOf<int32_t>("code", {1})}), MODELC_CHECK_FAILED,
                         "test.mcb: node 'pick': an index is out of range"));
  EXPECT_EQ(session.tryRun({tensorOf<int32_t>("code", {})}), MODELC_OK);
  EXPECT_TRUE(failedWith(session.tryRun({tensorOf<int32_t>("code", {2})}), MODELC_CHECK_FAILED,
                         "unknown code 2"));
}

TEST_P(Running, RefusesSizesThatTheBundleCannotHold) {
  BundleBuilder m = sumModel();
  m.bundle.outputs[0]->shape.push_back(0);
  m.dispatchAt(0).workgroups = m.binary(Operator::Add, 0, m.constant(-1));
  TestSession session(m);
  EXPECT_TRUE(failedWith(session.tryRun(sumInputs(0)), MODELC_CHECK_FAILED, "-1 workgroups"));
  EXPECT_TRUE(failedWith(session.tryRun(sumInputs(9)), MODELC_CHECK_FAILED, "output 'sum'"));
  EXPECT_EQ(session.tryRun(sumInputs(8)), MODELC_OK);
}

TEST_P(Running, ASessionOutlivesTheHandlesItWasMadeFrom) {
  TestSession session(sumModel());
  session.device.reset();
  session.bundle.reset();
  session.model.reset();
  EXPECT_EQ(session.run<float>(sumInputs(3)), expectedSum(3));
}

TEST_P(Running, SessionsShareAModelAcrossThreads) {
  TestSession first(sumModel());
  auto work = [&](size_t count) {
    modelc_session *created = nullptr;
    ASSERT_EQ(modelc_session_create(first.model.get(), nullptr, &created), MODELC_OK);
    host::Owned<modelc_session> session(created);
    for (size_t run = 0; run < 20; ++run) {
      std::vector<host::Tensor> inputs = sumInputs(count + run);
      const modelc_tensor *outputs = nullptr;
      ASSERT_EQ(modelc_session_run(created, host::viewsOf(inputs).data(), 2, &outputs), MODELC_OK);
      ASSERT_EQ(valuesOf<float>(outputs[0]), expectedSum(count + run));
    }
  };
  std::jthread one(work, 3);
  std::jthread other(work, 40);
}

TEST_P(Running, ProfileTimesEachDispatch) {
  constexpr size_t kCount = 1 << 18;
  BundleBuilder m = sumModel(kCount);
  m.dispatchAt(1).workgroups = m.constant(1);
  TestSession session(m);
  std::vector<host::Tensor> inputs = sumInputs(kCount);
  std::vector<modelc_dispatch_info> seen;
  auto collect = [](const modelc_dispatch_info *info, void *list) {
    static_cast<decltype(seen) *>(list)->push_back(*info);
  };
  constexpr size_t kRuns = 5;
  for (size_t run = 0; run < kRuns; ++run)
    ASSERT_EQ(modelc_session_profile(session.session.get(), host::viewsOf(inputs).data(), 2,
                                     collect, &seen),
              MODELC_OK);

  ASSERT_EQ(seen.size(), 2 * kRuns);
  EXPECT_STREQ(seen[1].node, "node_1");
  EXPECT_STREQ(seen[1].tiling, "map 4");
  EXPECT_EQ(seen[0].operations, static_cast<int64_t>(kCount));
  Floats fastest(2, INFINITY);
  for (const modelc_dispatch_info &info : seen)
    fastest[info.index] = std::min(fastest[info.index], static_cast<float>(info.seconds));
  EXPECT_GT(fastest[0], fastest[1]);
  EXPECT_EQ(session.run<float>(sumInputs(3)), expectedSum(3));
}

} // namespace

} // namespace modelc::test
