// A .npz file is a zip archive of .npy files. Its directory is read as far as NumPy's files of up
// to 2 GiB need.
#include "host/Files/Npz.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Codecs.h"
#include "host/Files/Npy.h"
#include "host/Files/WholeFiles.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace modelc::host {
namespace {

constexpr std::string_view kDirectoryEnd = "PK\5\6", kDirectoryEntry = "PK\1\2", kSuffix = ".npy";
constexpr size_t kEntryBytes = 46, kLocalHeaderBytes = 30, kDeflated = 8;
/// Deflate cannot shrink data further, so a larger size is false and must not be allocated.
constexpr size_t kMaxRatio = 1032;

uint32_t computeCrc(std::span<const std::byte> bytes) {
  std::array<uint32_t, 256> table{};
  for (uint32_t index = 0; index < table.size(); ++index) {
    table[index] = index;
    for (int bit = 0; bit < 8; ++bit)
      table[index] = table[index] >> 1 ^ (table[index] & 1) * 0xEDB88320;
  }
  uint32_t crc = ~0U;
  for (std::byte next : bytes)
    crc = crc >> 8 ^ table[(crc ^ std::to_integer<uint32_t>(next)) & 0xFF];
  return ~crc;
}

class Archive {
public:
  Archive(const std::string &path, std::string_view file) : path(path), file(file) {}

  std::vector<Tensor> read() const {
    size_t end = file.rfind(kDirectoryEnd);
    if (end == std::string_view::npos)
      throw Refusal(concat(path, ": not a .npz file\n  note: numpy.savez writes one"));
    std::vector<Tensor> tensors;
    for (size_t entry = number(end + 16, 4), count = number(end + 10, 2); count > 0; --count) {
      require(take(entry, 4) == kDirectoryEntry);
      std::string name(take(entry + kEntryBytes, number(entry + 28, 2)));
      tensors.push_back(parseNpy(concat(path, ": ", name), extract(entry)));
      tensors.back().name = name.substr(0, name.size() - name.ends_with(kSuffix) * kSuffix.size());
      entry += kEntryBytes + name.size() + number(entry + 30, 2) + number(entry + 32, 2);
    }
    return tensors;
  }

private:
  void require(bool holds) const {
    if (!holds)
      throw Refusal(concat(path, ": the archive is damaged, or larger than 2 GiB"));
  }

  std::string_view take(size_t offset, size_t count) const {
    require(offset <= file.size() && count <= file.size() - offset);
    return file.substr(offset, count);
  }

  size_t number(size_t offset, size_t bytes) const {
    uint32_t value = 0;
    std::memcpy(&value, take(offset, bytes).data(), bytes);
    return value;
  }

  std::vector<std::byte> extract(size_t entry) const {
    size_t method = number(entry + 10, 2), size = number(entry + 24, 4);
    size_t header = number(entry + 42, 4);
    std::string_view stored =
        take(header + kLocalHeaderBytes + number(header + 26, 2) + number(header + 28, 2),
             number(entry + 20, 4));
    require(method == kDeflated ? size / kMaxRatio <= stored.size()
                                : method == 0 && size == stored.size());
    std::vector<std::byte> contents(size);
    if (method != kDeflated)
      std::ranges::copy(std::as_bytes(std::span(stored)), contents.begin());
    else if (codecs.inflate)
      require(codecs.inflate(stored, contents));
    else
      throw Refusal(concat(path, ": the archive is compressed", kWithoutCodecs));
    require(computeCrc(contents) == number(entry + 16, 4));
    return contents;
  }

  const std::string &path;
  std::string_view file;
};

} // namespace

std::vector<Tensor> parseNpz(const std::string &path, std::string_view contents) {
  return Archive(path, contents).read();
}

std::vector<Tensor> readNpz(const std::string &path) { return parseNpz(path, readFile(path)); }

} // namespace modelc::host
