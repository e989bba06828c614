#include "Harness.h"

namespace modelc::test {

namespace {

/// Takes "ids" as [seq, 2] and "pairs" as [2 * seq], for seq=1..4, and needs seq >= 2.
class Inputs : public testing::Test {
protected:
  static BundleBuilder makeModel() {
    BundleBuilder m;
    Size seq = m.symbol("seq", 1, 4);
    Size two = m.constant(2);
    m.tensor(schema::BufferKind::Input, "pairs", {m.binary(schema::Operator::Multiply, seq, two)},
             8);
    m.tensor(schema::BufferKind::Input, "ids", {seq, two}, 8);
    auto &check = *m.bundle.checks.emplace_back(std::make_unique<schema::SizeCheckT>());
    check.slack = m.binary(schema::Operator::Add, seq, m.constant(-2));
    check.failure = std::make_unique<schema::FailureT>(
        schema::FailureT{.node = "node 'pool'", .message = "the window does not fit"});
    return m;
  }

  static host::Tensor shaped(const std::string &name, std::vector<int64_t> shape) {
    return tensorOf(name, Floats(16), std::move(shape));
  }

  testing::AssertionResult refuses(const std::vector<host::Tensor> &inputs,
                                   const std::string &part) {
    return failedWith(session.tryRun(inputs), MODELC_INVALID_ARGUMENT, part);
  }

  TestSession session{makeModel()};
  host::Tensor ids = shaped("ids", {3, 2});
  host::Tensor pairs = shaped("pairs", {6});
};

TEST_F(Inputs, MayComeInAnyOrder) {
  EXPECT_EQ(session.tryRun({ids, pairs}), MODELC_OK);
  EXPECT_EQ(session.tryRun({pairs, ids}), MODELC_OK);
}

TEST_F(Inputs, WrongNamesListTheValidOnes) {
  EXPECT_TRUE(
      refuses({shaped("id", {})}, "no input named 'id'\n  note: its inputs are 'pairs', 'ids'"));
  EXPECT_TRUE(refuses({pairs}, "input 'ids' of test.mcb is missing"));
  EXPECT_TRUE(refuses({ids, pairs, ids}, "input 'ids' is given twice"));
}

TEST_F(Inputs, AWrongTypeGivesBoth) {
  ids.type = MODELC_TYPE_INT8;
  EXPECT_TRUE(refuses({ids, pairs}, "input 'ids' has type int8, but test.mcb takes float32"));
  ids.type = 99;
  EXPECT_TRUE(refuses({ids, pairs}, "type unknown"));
}

TEST_F(Inputs, AWrongShapeGivesBoth) {
  EXPECT_TRUE(
      refuses({shaped("ids", {3, 3}), pairs}, "has shape [3, 3], but test.mcb takes [seq, 2]"));
  EXPECT_TRUE(refuses({shaped("ids", {}), pairs}, "has shape [], but"));
  EXPECT_TRUE(refuses({shaped("ids", {-3, 2}), pairs}, "has shape [-3, 2], but"));
  EXPECT_TRUE(refuses({ids, shaped("pairs", {5})}, "input 'pairs' has shape [5]"));
  EXPECT_TRUE(contains(modelc_last_error(), "[6]"));
}

TEST_F(Inputs, ASizeOutOfRangeNamesTheFlag) {
  EXPECT_TRUE(refuses({shaped("ids", {7, 2}), pairs},
                      "input 'ids' has seq=7, but test.mcb was compiled for seq=1..4\n"
                      "  note: compile with --dim seq=1..7"));
  EXPECT_TRUE(refuses({shaped("ids", {0, 2}), pairs}, "--dim seq=0..4"));
}

TEST_F(Inputs, ASizeThatTheGraphCannotTakeFailsThatRun) {
  EXPECT_TRUE(failedWith(session.tryRun({shaped("ids", {1, 2}), shaped("pairs", {2})}),
                         MODELC_CHECK_FAILED,
                         "node 'pool': the window does not fit\n  note: this run has seq=1"));
  EXPECT_EQ(session.tryRun({ids, pairs}), MODELC_OK);
}

TEST_F(Inputs, NullDataIsRefused) {
  ids.data = std::vector<std::byte>();
  EXPECT_TRUE(refuses({ids, pairs}, "null data"));
}

TEST_F(Inputs, AreDescribedByTheBundle) {
  const modelc_tensor_info &info = *modelc_bundle_get_input(session.bundle.get(), 1);
  ASSERT_EQ(info.rank, 2U);
  EXPECT_EQ(info.shape[0], -1);
  EXPECT_EQ(info.shape[1], 2);
  EXPECT_STREQ(info.symbols[0], "seq");
  EXPECT_EQ(info.symbols[1], nullptr);
  EXPECT_EQ(modelc_bundle_get_symbol(session.bundle.get(), 0)->max, 4);
  EXPECT_EQ(modelc_bundle_get_input(session.bundle.get(), 2), nullptr);
}

} // namespace

} // namespace modelc::test
