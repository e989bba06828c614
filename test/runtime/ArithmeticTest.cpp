#include "Arithmetic.h"

#include <gtest/gtest.h>

namespace modelc::test {

namespace {

using format::apply;
using enum schema::Operator;

TEST(Arithmetic, DivisionRoundsDown) {
  EXPECT_EQ(apply(FloorDivide, 7, 2), 3);
  EXPECT_EQ(apply(FloorDivide, -7, 2), -4);
  EXPECT_EQ(apply(FloorDivide, 7, -2), -4);
  EXPECT_EQ(apply(FloorDivide, -7, -2), 3);
  EXPECT_EQ(apply(FloorDivide, -8, 2), -4);
  EXPECT_EQ(apply(FloorDivide, 7, -1), -7);
}

TEST(Arithmetic, ModuloHasTheDivisorsSign) {
  EXPECT_EQ(apply(Modulo, -7, 3), 2);
  EXPECT_EQ(apply(Modulo, 7, -3), -2);
  EXPECT_EQ(apply(Modulo, -6, 3), 0);
}

TEST(Arithmetic, NothingTraps) {
  EXPECT_EQ(apply(FloorDivide, 7, 0), 0);
  EXPECT_EQ(apply(Modulo, 7, 0), 0);
  EXPECT_EQ(apply(FloorDivide, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(apply(Modulo, INT64_MIN, -1), 0);
  EXPECT_EQ(apply(Add, INT64_MAX, 1), INT64_MIN);
  EXPECT_EQ(apply(Multiply, INT64_MIN, 2), 0);
}

} // namespace

} // namespace modelc::test
