// The file around a bundle's FlatBuffer. docs/reference/bundle-format.md describes it.
//
//   Header | FlatBuffer | zeros | segment | zeros | segment
//                               ^ dataOffset(flatbufferSize)

#ifndef MODELC_SCHEMA_FILEFORMAT_H
#define MODELC_SCHEMA_FILEFORMAT_H

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace modelc::format {

static_assert(std::endian::native == std::endian::little, "bundles are read in place");

/// The line ending makes a transfer in text mode fail at the first check.
inline constexpr std::array<char, 8> kMagic = {'m', 'o', 'd', 'e', 'l', 'c', '\r', '\n'};
/// Version 2 only adds fields, so one reader serves both.
inline constexpr uint32_t kOldestVersion = 1, kVersion = 2;
/// The most host-visible memory that loading weights holds at once.
inline constexpr uint64_t kStagingBytes = uint64_t{8} << 20;
inline constexpr uint64_t kSegmentAlignment = 64;

/// Detects damage, not tampering. Each step is a bijection both of its lane and of its word, so a
/// change within one aligned 8-byte word always changes the result. The result does not depend on
/// how the bytes are divided between calls.
class Checksum {
public:
  void update(const void *data, size_t size) {
    if (size == 0)
      return;
    const auto *bytes = static_cast<const unsigned char *>(data);
    size_t held = length % kBlockSize;
    length += size;
    if (held != 0) {
      size_t taken = std::min(size, kBlockSize - held);
      std::memcpy(pending.data() + held, bytes, taken);
      if (held + taken < kBlockSize)
        return;
      absorb(lanes, pending.data());
      bytes += taken;
      size -= taken;
    }
    // A local copy stays in registers: the bytes could alias a member.
    Lanes local = lanes;
    for (; size >= kBlockSize; bytes += kBlockSize, size -= kBlockSize)
      absorb(local, bytes);
    lanes = local;
    std::memcpy(pending.data(), bytes, size);
  }

  [[nodiscard]] uint64_t finish() const {
    std::array<unsigned char, kBlockSize> lastBlock{};
    std::memcpy(lastBlock.data(), pending.data(), length % kBlockSize);
    Lanes local = lanes;
    absorb(local, lastBlock.data());
    uint64_t result = length;
    for (uint64_t lane : local)
      result = mix(result, lane);
    return result;
  }

private:
  using Lanes = std::array<uint64_t, 8>;
  static constexpr size_t kBlockSize = sizeof(Lanes);

  // Start-up waits for these two, and the runtime is otherwise optimised for size.

  [[gnu::always_inline]] static uint64_t mix(uint64_t state, uint64_t word) {
    return std::rotl((state ^ word) * 0x9E3779B97F4A7C15ULL, 29);
  }

  [[gnu::always_inline]] static void absorb(Lanes &into, const unsigned char *block) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kBlockSize / sizeof(uint64_t); ++i) {
      uint64_t word = 0;
      std::memcpy(&word, block + i * sizeof(word), sizeof(word));
      into[i] = mix(into[i], word);
    }
  }

  Lanes lanes = {1, 2, 3, 4, 5, 6, 7, 8};
  std::array<unsigned char, kBlockSize> pending{};
  uint64_t length = 0;
};

inline uint64_t checksumOf(const void *data, size_t size) {
  Checksum checksum;
  checksum.update(data, size);
  return checksum.finish();
}

/// The first bytes of the file. `magic`, `version` and `headerChecksum` keep their places in every
/// version, so that any runtime can say why it refuses a newer bundle.
struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t reservedWord;
  uint64_t flatbufferSize;
  uint64_t fileSize;
  uint64_t flatbufferChecksum;
  std::array<uint64_t, 2> reserved;
  /// Of all the fields above.
  uint64_t headerChecksum;
};
static_assert(sizeof(Header) == 64);

inline uint64_t checksumOf(const Header &header) {
  return checksumOf(&header, offsetof(Header, headerChecksum));
}

inline Header makeHeader(const void *flatbuffer, size_t flatbufferSize, uint64_t fileSize) {
  Header header{};
  header.magic = kMagic;
  header.version = kVersion;
  header.flatbufferSize = flatbufferSize;
  header.fileSize = fileSize;
  header.flatbufferChecksum = checksumOf(flatbuffer, flatbufferSize);
  header.headerChecksum = checksumOf(header);
  return header;
}

/// The first place at or after `offset` where a segment may start.
constexpr uint64_t alignSegment(uint64_t offset) {
  return (offset + kSegmentAlignment - 1) / kSegmentAlignment * kSegmentAlignment;
}

/// Where the data section starts in the file.
constexpr uint64_t dataOffset(uint64_t flatbufferSize) {
  return alignSegment(sizeof(Header) + flatbufferSize);
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_FILEFORMAT_H
