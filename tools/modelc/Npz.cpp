// A .npz file is a zip archive of .npy files. Its directory is read as far as NumPy's files of up
// to 2 GiB need; zlib does the rest.
#include "Npz.h"

#include "compiler/Support/Bytes.h"
#include "host/Errors.h"
#include "host/Npy.h"
#include "host/Report.h"

#include <zlib.h>

#include <cstring>

namespace modelc::host {
namespace {

constexpr std::string_view kDirectoryEnd = "PK\5\6", kDirectoryEntry = "PK\1\2", kSuffix = ".npy";
constexpr size_t kEntryBytes = 46, kLocalHeaderBytes = 30;
/// Deflate cannot shrink data further, so a larger size is false and must not be allocated.
constexpr size_t kMaxRatio = 1032;

class Archive {
public:
  explicit Archive(const std::string &path) : path(path), file(mapFile(path)) {}

  std::vector<Tensor> read() const {
    size_t end = file.data.rfind(kDirectoryEnd);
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
    require(offset <= file.data.size() && count <= file.data.size() - offset);
    return file.data.substr(offset, count);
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
    require(method == Z_DEFLATED ? size / kMaxRatio <= stored.size()
                                 : method == 0 && size == stored.size());
    std::vector<std::byte> contents(size);
    auto *target = reinterpret_cast<Bytef *>(contents.data());
    if (method == Z_DEFLATED)
      require(inflateAll(stored, target, size));
    else
      std::ranges::copy(stored, target);
    require(crc32_z(0, target, size) == number(entry + 16, 4));
    return contents;
  }

  static bool inflateAll(std::string_view stored, Bytef *target, size_t size) {
    z_stream stream = {.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(stored.data())),
                       .avail_in = static_cast<uInt>(stored.size()),
                       .next_out = target,
                       .avail_out = static_cast<uInt>(size)};
    // A negative window size means that the stream has no header.
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
      return false;
    bool isWhole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return isWhole;
  }

  const std::string &path;
  Bytes file;
};

} // namespace

std::vector<Tensor> readNpz(const std::string &path) { return Archive(path).read(); }

} // namespace modelc::host
