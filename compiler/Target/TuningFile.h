// The tilings that `modelc tune` found to be faster than the compiler's own. docs/guide/tuning.md
// describes the file.
#pragma once

#include <map>
#include <string>

namespace modelc {

struct TunedTiling {
  /// As `graph::TilingAttr` prints. That leaves out defaults, so a new field changes no text.
  std::string tiling;
  /// The first node with such a dispatch, and how much faster that became.
  std::string node;
  double speedup = 0;
  /// Its file's path, if a compiler with other keys wrote that.
  std::string earlierFile;
};

struct Tuning {
  /// By `getTuningKey`.
  std::map<std::string, TunedTiling> tilings;
  /// For people.
  std::string device;
  double speedup = 1;
};

/// These two throw a Refusal that names the file.
Tuning readTuningFile(const std::string &path);
void writeTuningFile(const std::string &path, const Tuning &tuning);

/// A short, stable name for some text.
std::string hashText(std::string_view text);
/// The same for all in a tuning that changes a program.
std::string hashTilings(const Tuning &tuning);

} // namespace modelc
