#include "Spirv.h"
#include "Harness.h"

namespace modelc::test {

namespace {

std::vector<uint32_t> patch(const std::vector<uint32_t> &module) {
  runtime::Array<uint32_t> patched;
  EXPECT_EQ(runtime::preserveSpecialFloats(module, 16 | 32 | 64, patched), MODELC_OK);
  return {patched.begin(), patched.end()};
}

TEST(Spirv, PatchedModulesAreValidAndPreserveSpecialFloats) {
  for (bool usesAddresses : {false, true}) {
    std::vector<uint32_t> patched = patch(makeKernel("", 1, 1, usesAddresses).spirv);
    EXPECT_EQ(validate(patched), "");
    EXPECT_TRUE(contains(disassemble(patched), "SignedZeroInfNanPreserve 32"));
  }
}

TEST(Spirv, PatchingTwiceChangesNothingMore) {
  std::vector<uint32_t> once = patch(addKernel().spirv);
  EXPECT_EQ(patch(once), once);
}

} // namespace

} // namespace modelc::test
