#include "bundle/Spirv.h"
#include "CompactSpirv.h"
#include "Harness.h"

#include <regex>
#include <set>

namespace modelc::test {

namespace {

using runtime::FloatControls;
using Modes = std::set<std::string>;

constexpr uint32_t kAllWidths = 16 | 32 | 64;
constexpr FloatControls kEverything = {kAllWidths, {kAllWidths}, {kAllWidths}};

std::vector<uint32_t> patch(const std::vector<uint32_t> &module, const FloatControls &offered) {
  runtime::Array<uint32_t> patched;
  EXPECT_EQ(runtime::addFloatModes(module, offered, patched), MODELC_OK);
  return {patched.begin(), patched.end()};
}

Modes addedModes(const schema::KernelT &kernel, const FloatControls &offered) {
  std::vector<uint32_t> patched = patch(kernel.spirv, offered);
  EXPECT_EQ(validate(patched), "");
  EXPECT_EQ(patch(patched, offered), patched);
  std::string text = disassemble(patched);
  std::regex mode(R"(OpExecutionMode %\w+ (\w+ \d+)\n)");
  return {std::sregex_token_iterator(text.begin(), text.end(), mode, 1), {}};
}

schema::KernelT kernelWith(const std::string &capabilities, const std::string &types) {
  return makeKernel("", 1, 1, /*usesAddresses=*/false,
                    {.capabilities = capabilities, .types = types});
}

TEST(Spirv, KernelsGetModesOnlyForTheFloatsThatTheyUse) {
  for (bool usesAddresses : {false, true})
    EXPECT_EQ(addedModes(makeKernel("", 1, 1, usesAddresses), kEverything),
              Modes{"SignedZeroInfNanPreserve 32"});
  const Modes withHalves = {"SignedZeroInfNanPreserve 32", "SignedZeroInfNanPreserve 16",
                            "DenormPreserve 16", "RoundingModeRTE 16"};
  for (const schema::KernelT &kernel :
       {kernelWith("OpCapability Float16", "%half = OpTypeFloat 16"),
        kernelWith("OpCapability StorageBuffer16BitAccess", "%half = OpTypeFloat 16"),
        makeKernel("%pair = OpExtInst %float2 %glsl UnpackHalf2x16 %r0", 1, 1,
                   /*usesAddresses=*/false, {.types = "%float2 = OpTypeVector %float 2"})}) {
    EXPECT_EQ(addedModes(kernel, kEverything), withHalves);
    EXPECT_EQ(addedModes(kernel, {}), Modes{});
  }
}

TEST(Spirv, WidthsThatADeviceTiesTogetherGetTheSameMode) {
  schema::KernelT halves = kernelWith("OpCapability Float16", "%half = OpTypeFloat 16");
  schema::KernelT both = kernelWith("OpCapability Float16\nOpCapability Float64",
                                    "%half = OpTypeFloat 16\n%double = OpTypeFloat 64");
  EXPECT_EQ(addedModes(both, {.subnormals = {kAllWidths, 64}}),
            (Modes{"DenormPreserve 16", "DenormPreserve 64"}));
  EXPECT_EQ(addedModes(both, {.subnormals = {16, 64}}), Modes{});
  EXPECT_EQ(addedModes(halves, {.subnormals = {16, 64}}), Modes{"DenormPreserve 16"});
  EXPECT_EQ(addedModes(halves, {0, {kAllWidths, 32 | 64}, {kAllWidths, 32 | 64}}),
            (Modes{"RoundingModeRTE 16", "RoundingModeRTE 32"}));
  EXPECT_EQ(addedModes(halves, {.roundingToEven = {16, 32 | 64}}), Modes{});
}

TEST(CompactSpirv, GivesTheWordsBackAndSurvivesATruncation) {
  std::vector<uint32_t> words = addKernel().spirv;
  words.insert(words.end(), {4U << 16 | 1U, 0, UINT32_MAX, 1U << 31});
  std::vector<uint8_t> coded;
  format::compactSpirv(words, [&](uint8_t byte) { coded.push_back(byte); });
  EXPECT_LT(coded.size(), 2 * words.size());
  for (size_t length = 0; length <= coded.size(); ++length) {
    format::CompactSpirvReader reader({coded.data(), length});
    std::vector<uint32_t> expanded(reader.size() + 1, 7);
    reader.expand(expanded.data());
    EXPECT_EQ(expanded.back(), 7U);
    expanded.pop_back();
    EXPECT_EQ(expanded == words, length == coded.size());
  }
}

} // namespace

} // namespace modelc::test
