// SPIRV-Tools as a library.

#include "TestKernels.h"

#include <gtest/gtest.h>
#include <spirv-tools/libspirv.hpp>

namespace modelc::test {

namespace {

class Tools : public spvtools::SpirvTools {
public:
  Tools() : SpirvTools(SPV_ENV_VULKAN_1_1) {
    SetMessageConsumer([this](spv_message_level_t, const char *, const spv_position_t &,
                              const char *text) { messages += text; });
  }

  std::string messages;
};

} // namespace

std::vector<uint32_t> assemble(const std::string &text) {
  std::vector<uint32_t> module;
  Tools tools;
  EXPECT_TRUE(tools.Assemble(text, &module)) << tools.messages;
  return module;
}

std::string validate(const std::vector<uint32_t> &module) {
  Tools tools;
  return tools.Validate(module) ? "" : "invalid: " + tools.messages;
}

std::string disassemble(const std::vector<uint32_t> &module) {
  std::string text;
  EXPECT_TRUE(Tools().Disassemble(module, &text));
  return text;
}

} // namespace modelc::test
