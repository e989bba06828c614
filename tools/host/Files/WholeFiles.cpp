#include "host/Files/WholeFiles.h"

#include "host/Console/Report.h"
#include "host/Console/Terminal.h"
#include "host/Errors.h"

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

namespace modelc::host {

namespace fs = std::filesystem;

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
