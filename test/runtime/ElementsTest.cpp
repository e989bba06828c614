#include "Elements.h"
#include "host/Numbers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>

namespace modelc::test {

namespace {

double decode(modelc_type type, uint64_t bits) {
  return host::getNumber({.type = type, .data = &bits}, 0);
}

TEST(ElementTypes, TheTableHasTheOrderOfTheSchema) {
  for (schema::ElementType type : schema::EnumValuesElementType()) {
    std::string name = schema::EnumNameElementType(type);
    std::ranges::transform(name, name.begin(),
                           [](unsigned char letter) { return std::tolower(letter); });
    format::ElementType row = format::describeType(static_cast<uint32_t>(type));
    EXPECT_EQ(row.name, name);
    EXPECT_EQ(row.kind == format::ElementType::Float, name.find("float") != std::string::npos);
    EXPECT_EQ(row.kind == format::ElementType::Signed, name.starts_with("int"));
    EXPECT_EQ(row.bits, name == "bool" ? 8 : std::stoi(name.substr(name.find_first_of("123468"))));
    EXPECT_EQ(format::findOnnxType(row.onnxCode), static_cast<uint32_t>(type));
  }
  EXPECT_EQ(modelc_type_name(format::kElementTypes.size()), nullptr);
  EXPECT_EQ(modelc_type_size(format::kElementTypes.size()), 0U);
}

TEST(Float16, HasTheValuesOfIeee754) {
  EXPECT_EQ(widenHalf(0x0001), 0x1p-24f);
  EXPECT_EQ(widenHalf(0x0400), kLeastNormalHalf);
  EXPECT_EQ(widenHalf(0xC100), -2.5f);
  EXPECT_EQ(widenHalf(0x7BFF), kLargestHalf);
  EXPECT_EQ(widenHalf(0xFC00), -INFINITY);
  EXPECT_TRUE(std::isnan(widenHalf(0x7C01)));
  EXPECT_EQ(narrowToHalf(-0.0f), 0x8000);
  EXPECT_EQ(narrowToHalf(kHalfOverflow), 0x7C00);
  EXPECT_EQ(narrowToHalf(std::nextafter(kHalfOverflow, 0.0f)), 0x7BFF);
  EXPECT_TRUE(std::isnan(widenHalf(narrowToHalf(NAN))));
}

TEST(Float16, RoundsToTheNearestEven) {
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    float low = widenHalf(bits), high = widenHalf(bits + 1), tie = (low + high) / 2;
    ASSERT_EQ(narrowToHalf(low), bits);
    ASSERT_EQ(narrowToHalf(std::nextafter(tie, low)), bits);
    ASSERT_EQ(narrowToHalf(tie), bits + bits % 2);
    ASSERT_EQ(narrowToHalf(std::nextafter(tie, high)), bits + 1);
  }
}

TEST(Elements, AreDecodedByTheirType) {
  EXPECT_EQ(decode(MODELC_TYPE_BFLOAT16, 0xC020), -2.5);
  EXPECT_EQ(decode(MODELC_TYPE_INT64, UINT64_MAX), -1);
  EXPECT_EQ(decode(MODELC_TYPE_UINT64, UINT64_MAX), 0x1p64);
  EXPECT_EQ(decode(MODELC_TYPE_INT16, 0x8000), -32768);
  EXPECT_EQ(decode(MODELC_TYPE_UINT8, 0xFF), 255);
  EXPECT_EQ(decode(MODELC_TYPE_INT4, 0x09), -7);
  EXPECT_EQ(decode(MODELC_TYPE_INT2, 0xF1), 1);
  EXPECT_EQ(decode(MODELC_TYPE_FLOAT8_E4M3FN, 0x7E), 448);
  EXPECT_EQ(decode(MODELC_TYPE_FLOAT8_E4M3FNUZ, 0x7F), 240);
  EXPECT_EQ(decode(MODELC_TYPE_FLOAT8_E5M2, 0xFC), -INFINITY);
  EXPECT_EQ(decode(MODELC_TYPE_FLOAT8_E5M2FNUZ, 0x7F), 57344);
  EXPECT_EQ(decode(MODELC_TYPE_FLOAT8_E8M0FNU, 0x80), 2);
  EXPECT_EQ(decode(MODELC_TYPE_FLOAT4_E2M1FN, 0x0F), -6);
}

TEST(Elements, TheSelfCheckComparesSmallFloatsByTheirBits) {
  // 448 and 416 are neighbours, and 0.5 and 1 are not.
  std::array<uint8_t, 2> actual = {0x7E, 0x30}, expected = {0x7D, 0x38};
  EXPECT_EQ(format::findMismatch(MODELC_TYPE_FLOAT8_E4M3FN, actual.data(), expected.data(), 2, 1),
            1U);
}

} // namespace

} // namespace modelc::test
