#include "host/Files/WholeFiles.h"

#include "host/Console/Report.h"
#include "host/Console/Terminal.h"
#include "host/Errors.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

namespace modelc::host {

namespace fs = std::filesystem;

bool hasEnding(std::string_view name, std::string_view ending) {
  return std::ranges::equal(name.substr(name.size() - std::min(name.size(), ending.size())), ending,
                            {}, [](unsigned char letter) { return std::tolower(letter); });
}

std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  std::array<char, 1 << 16> part{};
  while (file.read(part.data(), part.size()) || file.gcount() > 0)
    contents.append(part.data(), file.gcount());
  if (!file.eof())
    throw Refusal(concat(path, ": cannot read the file: ", std::strerror(errno)));
  return contents;
}

std::string readText(const std::string &path) {
  std::string text = readFile(path);
  // PowerShell's ">" writes UTF-16.
  if (bool isBigEndian = text.starts_with("\xFE\xFF");
      isBigEndian || text.starts_with("\xFF\xFE")) {
    std::u16string units;
    for (size_t at = 0; at + 1 < text.size(); at += 2)
      units +=
          static_cast<char16_t>((text[at + isBigEndian] & 0xFF) | text[at + !isBigEndian] << 8);
    try {
      std::u8string converted = fs::path(units).u8string();
      text.assign(converted.begin(), converted.end());
    } catch (const std::exception &) {
      throw Refusal(concat(path, ": the file starts as UTF-16, but is not"));
    }
  }
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  std::string lines;
  for (size_t at = text.starts_with(kMark) ? kMark.size() : 0; at < text.size(); ++at)
    if (text[at] != '\r' || text[at + 1] != '\n')
      lines += text[at] == '\r' ? '\n' : text[at];
  return lines;
}

void writeFile(const std::string &path, std::initializer_list<std::string_view> parts) {
  std::error_code error;
  // A link keeps pointing at the new file, and a device is never replaced.
  bool isInPlace = fs::exists(path, error) && !fs::is_regular_file(path, error);
  fs::path destination = fs::weakly_canonical(path, error);
  fs::path temporary =
      destination.parent_path() / concat(".modelc-", std::random_device()(), ".tmp");
  std::string written = isInPlace ? path : temporary.string();
  removeOnInterrupt(isInPlace ? nullptr : written.c_str());

  std::ofstream file(written, std::ios::binary);
  for (std::string_view part : parts)
    file << part;
  file.close();
  error.assign(file ? 0 : errno, std::generic_category());
  if (file && !isInPlace)
    fs::rename(temporary, destination, error);
  std::error_code ignored;
  fs::remove(temporary, ignored);
  removeOnInterrupt(nullptr);
  if (!file || error)
    throw Refusal(concat(path, ": cannot write the file: ", error.message()));
}

} // namespace modelc::host
