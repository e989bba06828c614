#include "Spirv.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>

namespace modelc::runtime {

namespace {

constexpr uint32_t kMagicNumber = 0x07230203;
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kModelGLCompute = 5;
constexpr uint32_t kFloat16Capability = 9;
constexpr uint32_t kFloat64Capability = 10;
constexpr uint32_t kPreserveMode = 4461;
constexpr uint32_t kPreserveCapability = 4466;

constexpr uint32_t firstWord(uint32_t opcode, uint32_t length) { return length << 16 | opcode; }

struct Outline {
  size_t capabilitiesEnd = kHeaderWords;
  size_t entryPointsEnd = 0;
  /// The id of the function "main". No id is zero.
  uint32_t main = 0;
  /// Widths of floats, or-ed together: those that it computes in, and those that it preserves.
  uint32_t usedWidths = 32;
  uint32_t preservedWidths = 0;
};

std::optional<Outline> outlineOf(Words module) {
  if (module.size() < kHeaderWords || module[0] != kMagicNumber)
    return std::nullopt;
  Outline outline;
  for (size_t next = kHeaderWords; next < module.size();) {
    uint32_t opcode = module[next] & 0xFFFF;
    uint32_t length = module[next] >> 16;
    if (length == 0 || length > module.size() - next)
      return std::nullopt;
    Words operands = module.subspan(next + 1, length - 1);
    next += length;
    if (opcode == kOpCapability) {
      outline.capabilitiesEnd = next;
      if (operands.size() == 1 && operands[0] == kFloat16Capability)
        outline.usedWidths |= 16;
      if (operands.size() == 1 && operands[0] == kFloat64Capability)
        outline.usedWidths |= 64;
    } else if (opcode == kOpEntryPoint) {
      outline.entryPointsEnd = next;
      if (operands.size() >= 4 && operands[0] == kModelGLCompute &&
          std::memcmp(&operands[2], "main", sizeof("main")) == 0)
        outline.main = operands[1];
    } else if (opcode == kOpExecutionMode && operands.size() == 3 && operands[1] == kPreserveMode) {
      outline.preservedWidths |= operands[2];
    }
  }
  if (outline.main == 0 || outline.entryPointsEnd < outline.capabilitiesEnd)
    return std::nullopt;
  return outline;
}

} // namespace

bool isComputeModule(Words module) { return outlineOf(module).has_value(); }

Status preserveSpecialFloats(Words module, uint32_t widths, Array<uint32_t> &patched) {
  std::optional<Outline> outline = outlineOf(module);
  widths &= outline ? outline->usedWidths & ~outline->preservedWidths : 0;
  if (widths == 0) {
    MODELC_TRY(patched.allocate(module.size()));
    std::ranges::copy(module, patched.begin());
    return MODELC_OK;
  }

  // Extensions follow the capabilities, and execution modes follow the entry points.
  constexpr std::string_view kExtension = "SPV_KHR_float_controls";
  constexpr uint32_t kNameWords = kExtension.size() / 4 + 1;
  std::array<uint32_t, 3 + kNameWords> declarations = {
      firstWord(kOpCapability, 2), kPreserveCapability, firstWord(kOpExtension, 1 + kNameWords)};
  std::memcpy(&declarations[3], kExtension.data(), kExtension.size());
  std::array<uint32_t, 12> modeWords{};
  size_t modeCount = 0;
  for (uint32_t width : {16, 32, 64})
    if (widths & width)
      for (uint32_t word : {firstWord(kOpExecutionMode, 4), outline->main, kPreserveMode, width})
        modeWords[modeCount++] = word;
  Words modes(modeWords.data(), modeCount);

  MODELC_TRY(patched.allocate(module.size() + declarations.size() + modes.size()));
  uint32_t *next = patched.begin();
  for (Words part : {module.first(outline->capabilitiesEnd), Words(declarations),
                     module.first(outline->entryPointsEnd).subspan(outline->capabilitiesEnd), modes,
                     module.subspan(outline->entryPointsEnd)})
    next = std::ranges::copy(part, next).out;
  return MODELC_OK;
}

} // namespace modelc::runtime
