// A coding that takes SPIR-V to about a third of its size, for bundles of many programs.
//
// It is a list of numbers, each in groups of seven bits from the lowest, with the top bit of a byte
// set if another follows. The first is the number of words, and the next five are the header. Then
// each instruction has its opcode, its length and its operands. An operand is the difference from
// the same operand of the last instruction with that opcode, doubled, and inverted if it is
// negative.

#ifndef MODELC_SCHEMA_COMPACTSPIRV_H
#define MODELC_SCHEMA_COMPACTSPIRV_H

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

namespace modelc::format {

inline constexpr size_t kSpirvHeaderWords = 5;

/// The last operands. Opcodes that differ by 256, and the operands from the eighth on, share
/// theirs.
class OperandHistory {
public:
  constexpr uint32_t &at(uint32_t opcode, size_t operand) {
    return last[opcode % last.size()][std::min<size_t>(operand, last[0].size() - 1)];
  }

private:
  std::array<std::array<uint32_t, 8>, 256> last{};
};

/// Calls `put` with each byte. `words` must be whole instructions.
template <typename Put>
constexpr void compactSpirv(std::span<const uint32_t> words, const Put &put) {
  auto write = [&](uint32_t number) {
    for (; number >= 0x80; number >>= 7)
      put(static_cast<uint8_t>(number | 0x80));
    put(static_cast<uint8_t>(number));
  };
  write(words.size());
  std::ranges::for_each(words.first(kSpirvHeaderWords), write);
  OperandHistory history;
  for (size_t next = kSpirvHeaderWords; next < words.size(); next += words[next] >> 16) {
    uint32_t opcode = words[next] & 0xFFFF, length = words[next] >> 16;
    write(opcode);
    write(length);
    for (size_t operand = 0; operand + 1 < length; ++operand) {
      uint32_t word = words[next + 1 + operand];
      uint32_t difference = word - std::exchange(history.at(opcode, operand), word);
      write(difference << 1 ^ (0 - (difference >> 31)));
    }
  }
}

class CompactSpirvReader {
public:
  /// No coding has fewer bytes than words.
  explicit CompactSpirvReader(std::span<const uint8_t> coded)
      : rest(coded), wordCount(std::min<size_t>(read(), coded.size())) {}

  [[nodiscard]] size_t size() const { return wordCount; }

  /// Fills `size()` words. Damaged bytes give wrong words, and nothing worse.
  void expand(uint32_t *words) {
    OperandHistory history;
    size_t next = 0;
    for (; next < std::min(kSpirvHeaderWords, wordCount); ++next)
      words[next] = read();
    while (next < wordCount) {
      uint32_t opcode = read(), length = read();
      words[next++] = length << 16 | opcode;
      for (size_t operand = 0; operand + 1 < length && next < wordCount; ++operand) {
        uint32_t doubled = read();
        words[next++] = history.at(opcode, operand) += doubled >> 1 ^ (0 - (doubled & 1));
      }
    }
  }

private:
  uint32_t read() {
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32 && !rest.empty(); shift += 7) {
      uint32_t byte = rest[0];
      rest = rest.subspan(1);
      number |= (byte & 0x7F) << shift;
      if (byte < 0x80)
        break;
    }
    return number;
  }

  std::span<const uint8_t> rest;
  size_t wordCount;
};

} // namespace modelc::format

#endif // MODELC_SCHEMA_COMPACTSPIRV_H
