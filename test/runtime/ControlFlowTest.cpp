#include "Harness.h"

namespace modelc::test {

namespace {

using schema::BufferKind;
using schema::Operator;

MODELC_DEVICE_SUITE(ControlFlow);

/// A model from the integer "in" to up to eight integers "out", whose steps the test supplies.
struct Skeleton : BundleBuilder {
  Skeleton() { bundle.outputs[0]->shape = {one}; }

  uint32_t fill(Size value) { return dispatch(fillKernel(), one, {out}, {value}); }
  uint32_t add(uint32_t target, Size value) {
    return dispatch(incrementKernel(), one, {target}, {value});
  }

  Size one = constant(1);
  Size k = symbol("k", 0, 8);
  uint32_t in = tensor(BufferKind::Input, "in", {one}, 1, schema::ElementType::Int32);
  uint32_t out = tensor(BufferKind::Output, "out", {}, 8, schema::ElementType::Int32);
  uint32_t counter = buffer(BufferKind::Arena, 1);
};

std::vector<host::Tensor> given(int32_t value) { return {tensorOf<int32_t>("in", {value})}; }

TEST_P(ControlFlow, ReadSetsGridsAndOutputShapes) {
  Skeleton m;
  m.bundle.outputs[0]->shape = {m.k};
  m.setSteps({m.read(m.in, m.k), m.segment({{m.dispatch(fillKernel(), m.k, {m.out}, {m.k})}})});
  TestSession session(m);
  for (int32_t k : {3, 8, 0, 1, 1})
    EXPECT_EQ(session.run<int32_t>(given(k)), Ints(k, k));
  EXPECT_TRUE(failedWith(session.tryRun(given(9)), MODELC_CHECK_FAILED, "k=9"));
  EXPECT_TRUE(failedWith(session.tryRun(given(-1)), MODELC_CHECK_FAILED, "k=0..8"));
  EXPECT_EQ(session.run<int32_t>(given(2)), Ints(2, 2));
}

TEST_P(ControlFlow, ASizeCheckWaitsForItsRead) {
  Skeleton m;
  auto &check = *m.bundle.checks.emplace_back(std::make_unique<schema::SizeCheckT>());
  check.slack = m.binary(Operator::Add, m.k, m.constant(-2));
  check.failure = std::make_unique<schema::FailureT>(schema::FailureT{.message = "too few"});
  m.setSteps({m.read(m.in, m.k), m.segment({{m.fill(m.k)}})});
  TestSession session(m);
  EXPECT_EQ(session.run<int32_t>(given(2)), Ints{2});
  EXPECT_TRUE(failedWith(session.tryRun(given(1)), MODELC_CHECK_FAILED, "too few"));
}

TEST_P(ControlFlow, IfTakesOneBranch) {
  Skeleton m;
  m.setSteps({m.read(m.in, m.k),
              m.branch(m.k, {m.segment({{m.fill(m.constant(10))}})},
                       {m.segment({{m.fill(m.constant(20))}})}),
              m.segment({{m.add(m.out, m.one)}})});
  TestSession session(m);
  for (int32_t k : {1, 0, 0, 5})
    EXPECT_EQ(session.run<int32_t>(given(k)), Ints{k != 0 ? 11 : 21});
}

TEST_P(ControlFlow, WhileRepeatsWithFreshSizes) {
  Skeleton m;
  m.setSteps(
      {m.segment({{m.dispatch(copyKernel(), m.one, {m.in, m.counter}), m.fill(m.constant(0))}}),
       m.read(m.counter, m.k),
       m.loop(m.k, {m.segment({{m.add(m.out, m.k), m.add(m.counter, m.constant(-1))}}),
                    m.read(m.counter, m.k)})});
  TestSession session(m);
  for (int32_t k : {4, 0, 8, 1})
    EXPECT_EQ(session.run<int32_t>(given(k)), Ints{k * (k + 1) / 2});
}

TEST_P(ControlFlow, ALoopThatCannotEndFails) {
  Skeleton m;
  m.setSteps({m.loop(m.one, {m.segment({{m.fill(m.one)}})})});
  EXPECT_TRUE(failedWith(TestSession(m).tryRun(given(0)), MODELC_CHECK_FAILED, "never end"));

  // This one reads only in its first round, and so comes back to a segment that is still queued.
  Skeleton late;
  late.setSteps({late.loop(late.one, {late.branch(late.k, {}, {late.read(late.in, late.k)}),
                                      late.segment({{late.fill(late.one)}})})});
  EXPECT_TRUE(failedWith(TestSession(late).tryRun(given(1)), MODELC_CHECK_FAILED, "never end"));
}

} // namespace

} // namespace modelc::test
