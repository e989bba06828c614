#include "host/Files/Npy.h"

#include "ElementTypes.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/WholeFiles.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>
#include <utility>

namespace modelc::host {

namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// Such as "f4".
std::string getTypeCode(modelc_type type) {
  format::ElementType described = format::describeType(type);
  return concat(described.numpyKind, described.size());
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void reverseEachElement(Tensor &tensor) {
  size_t size = modelc_type_size(tensor.type);
  for (size_t offset = 0; offset < tensor.data.size(); offset += size)
    std::ranges::reverse(std::span(tensor.data).subspan(offset, size));
}

void convertFromColumnMajor(Tensor &tensor) {
  size_t size = modelc_type_size(tensor.type);
  std::vector<std::byte> rowMajor(tensor.data.size());
  for (size_t from = 0; from < rowMajor.size() / size; ++from) {
    size_t rest = from;
    size_t to = 0;
    for (int64_t extent : tensor.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&rowMajor[to * size], &tensor.data[from * size], size);
  }
  tensor.data = std::move(rowMajor);
}

class NpyReader {
public:
  NpyReader(const std::string &path, std::string_view &unread) : path(path), unread(unread) {}

  Tensor read() {
    readHeader();
    std::string_view descriptor = enclosed("descr", '\'', '\'');
    Tensor tensor{.type = parseType(descriptor), .shape = parseShape(enclosed("shape", '(', ')'))};
    std::optional<size_t> bytes = byteSize(tensor.type, tensor.shape);
    if (!bytes)
      refuse(concat("the shape ", formatShape(tensor.shape), " is too large"));
    std::span<const std::byte> data = std::as_bytes(std::span(take(*bytes, "data")));
    tensor.data.assign(data.begin(), data.end());
    if (descriptor.starts_with('>'))
      reverseEachElement(tensor);
    if (valueOf("fortran_order").starts_with("True"))
      convertFromColumnMajor(tensor);
    return tensor;
  }

private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw Refusal(concat(path, ": ", cause));
  }

  std::string_view take(size_t count, std::string_view part) {
    if (unread.size() < count)
      refuse(concat("the file is truncated: its ", part, " has ", unread.size(),
                    " bytes instead of ", count));
    return std::exchange(unread, unread.substr(count)).substr(0, count);
  }

  void readHeader() {
    if (!unread.starts_with(kMagic))
      refuse(concat(unread.empty() ? "the file is empty" : "not a .npy file",
                    "\n  note: numpy.save writes a .npy file"));
    int version = take(kMagic.size() + 2, "start")[kMagic.size()] & 0xFF;
    if (version < 1 || version > 3)
      refuse(concat("version ", version, " of the .npy format is not supported"));
    std::string_view lengthBytes = take(version == 1 ? 2 : 4, "header length");
    uint32_t length = 0;
    std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
    header = take(length, "header");
    std::ranges::replace(header, '"', '\'');
  }

  /// The header is a Python dictionary. This gives all of it from a key's value on.
  [[nodiscard]] std::string_view valueOf(std::string_view key) const {
    size_t colon = header.find(':', header.find(concat("'", key, "'")));
    if (colon == std::string::npos)
      refuse(concat("the .npy header has no '", key, "'"));
    return trim(std::string_view(header).substr(colon + 1));
  }

  [[nodiscard]] std::string_view enclosed(std::string_view key, char open, char close) const {
    std::string_view value = valueOf(key);
    size_t end = value.find(close, 1);
    if (!value.starts_with(open) || end == std::string_view::npos)
      refuse(concat("the .npy header's '", key, "' is not that of a plain array"));
    return value.substr(1, end - 1);
  }

  [[nodiscard]] modelc_type parseType(std::string_view descriptor) const {
    std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code == "f1")
      return MODELC_TYPE_FLOAT8_E5M2;
    for (modelc_type type = 0; type < format::kElementTypes.size(); ++type)
      if (getTypeCode(type) == code)
        return type;
    refuse(concat("the element type '", descriptor, "' is not supported"));
  }

  [[nodiscard]] std::vector<int64_t> parseShape(std::string_view text) const {
    std::vector<int64_t> shape;
    for (std::string_view rest = trim(text); !rest.empty();) {
      std::string_view item = rest.substr(0, rest.find(','));
      std::optional<int64_t> size = parseCount(trim(item));
      if (!size)
        refuse(concat("the .npy header has the invalid shape (", text, ")"));
      shape.push_back(*size);
      rest = trim(rest.substr(std::min(item.size() + 1, rest.size())));
    }
    return shape;
  }

  const std::string &path;
  std::string_view &unread;
  std::string header;
};

std::string makeHeader(const modelc_tensor &tensor) {
  std::string text = concat("{'descr': '", modelc_type_size(tensor.type) == 1 ? "|" : "<",
                            getTypeCode(tensor.type), "', 'fortran_order': False, 'shape': (");
  for (int64_t size : shapeOf(tensor))
    text += concat(size, ",");
  text += ")}";
  // The elements start at a multiple of 64 bytes, after the magic, version and length.
  text.append(63 - (kMagic.size() + 4 + text.size()) % 64, ' ').append("\n");
  return concat(kMagic, '\1', '\0', static_cast<char>(text.size() & 0xFF),
                static_cast<char>(text.size() >> 8), text);
}

std::string makeSafe(const std::string &name) {
  // File systems allow 255 bytes, and a suffix may follow.
  std::string safe = name.empty() ? "_" : name.substr(0, 200);
  std::ranges::replace_if(
      safe,
      [](unsigned char letter) { return !std::isalnum(letter) && letter != '.' && letter != '-'; },
      '_');
  // A leading dot hides a file, and a leading dash looks like an option.
  if (safe.front() == '.' || safe.front() == '-')
    safe.front() = '_';
  return safe;
}

} // namespace

Tensor takeNpy(const std::string &name, std::string_view &unread) {
  return NpyReader(name, unread).read();
}

Tensor readNpy(const std::string &path) {
  std::string contents = readFile(path);
  std::string_view unread = contents;
  return takeNpy(path, unread);
}

void adoptRawType(Tensor &tensor, modelc_type expected) {
  if (tensor.type == MODELC_TYPE_FLOAT8_E4M3FN && getTypeCode(expected) == "V1")
    tensor.type = expected;
}

void writeNpy(const std::string &path, const modelc_tensor &tensor) {
  size_t bytes = byteSize(tensor.type, shapeOf(tensor)).value_or(0);
  writeFile(path, {makeHeader(tensor), {static_cast<const char *>(tensor.data), bytes}});
}

std::vector<std::string> npyFileNames(const std::vector<std::string> &names) {
  std::set<std::string> taken;
  auto claim = [&](std::string stem) {
    std::ranges::transform(stem, stem.begin(),
                           [](unsigned char letter) { return std::tolower(letter); });
    return taken.insert(std::move(stem)).second;
  };

  std::vector<std::string> files(names.size());
  for (size_t index = 0; index < names.size(); ++index)
    if (makeSafe(names[index]) == names[index] && claim(names[index]))
      files[index] = names[index] + ".npy";
  for (size_t index = 0; index < names.size(); ++index) {
    if (!files[index].empty())
      continue;
    std::string stem = makeSafe(names[index]);
    for (int copy = 2; !claim(stem); ++copy)
      stem = concat(makeSafe(names[index]), "_", copy);
    files[index] = stem + ".npy";
  }
  return files;
}

} // namespace modelc::host
