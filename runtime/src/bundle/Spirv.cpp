#include "bundle/Spirv.h"

#include "CompactSpirv.h"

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
constexpr uint32_t kOpExtInst = 12;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kOpTypeFloat = 22;
constexpr uint32_t kModelGLCompute = 5;

/// The execution modes of SPV_KHR_float_controls, in the order of their numbers. So are their
/// capabilities.
enum Mode : uint8_t { DenormPreserve, DenormFlush, SpecialsPreserve, RoundToEven, RoundToZero };
constexpr uint32_t kFirstMode = 4459;
constexpr uint32_t kFirstCapability = 4464;
/// For each mode, widths of floats that are or-ed together.
using Widths = std::array<uint32_t, RoundToZero + 1>;

constexpr uint32_t firstWord(uint32_t opcode, uint32_t length) { return length << 16 | opcode; }

struct Outline {
  size_t capabilitiesEnd = kHeaderWords;
  size_t entryPointsEnd = 0;
  /// The id of the function "main". No id is zero.
  uint32_t main = 0;
  /// The widths of the floats that it computes in or converts, or-ed together.
  uint32_t usedWidths = 32;
  Widths declared{};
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
    } else if (opcode == kOpEntryPoint) {
      outline.entryPointsEnd = next;
      if (operands.size() >= 4 && operands[0] == kModelGLCompute &&
          std::memcmp(&operands[2], "main", sizeof("main")) == 0)
        outline.main = operands[1];
    } else if (opcode == kOpExecutionMode && operands.size() == 3 &&
               operands[1] - kFirstMode < outline.declared.size()) {
      outline.declared[operands[1] - kFirstMode] |= operands[2];
    } else if (opcode == kOpTypeFloat && operands.size() == 2) {
      outline.usedWidths |= operands[1];
    } else if (opcode == kOpExtInst && operands.size() == 5 &&
               (operands[3] == kPackHalf2x16 || operands[3] == kUnpackHalf2x16)) {
      outline.usedWidths |= 16;
    }
  }
  if (outline.main == 0 || outline.entryPointsEnd < outline.capabilitiesEnd)
    return std::nullopt;
  return outline;
}

/// The widths to declare a mode for, so that it holds for fp16. `decided` have a mode of its kind.
uint32_t widthsForHalves(const FloatControls::Offer &offer, uint32_t used, uint32_t decided) {
  uint32_t widths = (16 | offer.tiedToHalves) & used;
  return (used & 16) && !(widths & ~offer.widths) && !(widths & decided) ? widths : 0;
}

Widths chooseModes(const Outline &outline, const FloatControls &offered) {
  const Widths &declared = outline.declared;
  uint32_t used = outline.usedWidths;
  Widths added{};
  added[SpecialsPreserve] = offered.specials & used & ~declared[SpecialsPreserve];
  added[RoundToEven] =
      widthsForHalves(offered.roundingToEven, used, declared[RoundToEven] | declared[RoundToZero]);
  // Subnormal float32 values can slow down every kernel.
  if (!(offered.subnormals.tiedToHalves & 32))
    added[DenormPreserve] =
        widthsForHalves(offered.subnormals, used, declared[DenormPreserve] | declared[DenormFlush]);
  return added;
}

/// Room for three modes at three widths.
struct WordList {
  void append(std::initializer_list<uint32_t> more) {
    for (uint32_t word : more)
      words[count++] = word;
  }
  explicit operator Words() const { return {words.data(), count}; }

  std::array<uint32_t, 36> words{};
  size_t count = 0;
};

} // namespace

Status readWords(const schema::Kernel &kernel, Array<uint32_t> &storage, Words &words) {
  words = wordsOf(kernel);
  if (!kernel.compact())
    return MODELC_OK;
  format::CompactSpirvReader reader({kernel.compact()->data(), kernel.compact()->size()});
  MODELC_TRY(storage.allocate(reader.size()));
  reader.expand(storage.data());
  words = storage;
  if (!isComputeModule(words))
    return fail(MODELC_INVALID_BUNDLE, "kernel '%s' is not a SPIR-V module",
                kernel.name()->c_str());
  return MODELC_OK;
}

bool isComputeModule(Words module) { return outlineOf(module).has_value(); }

Status addFloatModes(Words module, const FloatControls &offered, Array<uint32_t> &patched) {
  // The bundle's verifier has seen to it that there is one.
  Outline outline = *outlineOf(module);
  Widths added = chooseModes(outline, offered);
  WordList declarations, modes;
  for (uint32_t mode = 0; mode < added.size(); ++mode) {
    if (added[mode] != 0)
      declarations.append({firstWord(kOpCapability, 2), kFirstCapability + mode});
    for (uint32_t width : {16, 32, 64})
      if (added[mode] & width)
        modes.append({firstWord(kOpExecutionMode, 4), outline.main, kFirstMode + mode, width});
  }
  if (modes.count != 0) {
    constexpr std::string_view kExtension = "SPV_KHR_float_controls";
    constexpr uint32_t kNameWords = kExtension.size() / 4 + 1;
    declarations.append({firstWord(kOpExtension, 1 + kNameWords)});
    std::memcpy(&declarations.words[declarations.count], kExtension.data(), kExtension.size());
    declarations.count += kNameWords;
  }

  // Extensions follow the capabilities, and execution modes follow the entry points.
  MODELC_TRY(patched.allocate(module.size() + declarations.count + modes.count));
  uint32_t *next = patched.begin();
  for (Words part : {module.first(outline.capabilitiesEnd), Words(declarations),
                     module.first(outline.entryPointsEnd).subspan(outline.capabilitiesEnd),
                     Words(modes), module.subspan(outline.entryPointsEnd)})
    next = std::ranges::copy(part, next).out;
  return MODELC_OK;
}

} // namespace modelc::runtime
