#include "compiler/Target/TuningFile.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/OutputFile.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace modelc {
namespace {

constexpr std::string_view kFormat = "modelc-tuning";
/// Raised only when an older compiler would misread a file. Unknown keys are ignored.
constexpr int64_t kVersion = 1;
/// Raised in a release that changes the key of any dispatch. The first release wrote none.
constexpr int64_t kKeyRevision = 2;

double roundSpeedup(double speedup) { return std::round(speedup * 1000) / 1000; }

} // namespace

Tuning readTuningFile(const std::string &path) {
  nlohmann::json root;
  try {
    root = nlohmann::json::parse(decodeText(mapFile(path).data));
  } catch (const nlohmann::json::exception &error) {
    refuse("{0}: not a tuning file: {1}", path, error.what());
  }
  if (!root.is_object() || root["format"] != kFormat || !root["version"].is_number())
    refuse("{0}: not a tuning file\n  note: `modelc tune` writes one", path);
  if (root["version"] != kVersion)
    refuse("{0}: the tuning file has version {1}, but this compiler reads version {2}\n"
           "  note: run `modelc tune` again",
           path, root["version"].dump(), kVersion);
  if (!root["dispatches"].is_object())
    refuse("{0}: the tuning file has no \"dispatches\"", path);

  Tuning tuning;
  for (const auto &[key, entry] : root["dispatches"].items()) {
    if (!entry.is_object() || !entry["tiling"].is_string())
      refuse("{0}: dispatch {1} has no \"tiling\"", path, key);
    TunedTiling &tuned = tuning.tilings[key];
    entry["tiling"].get_to(tuned.tiling);
    if (root.value("key_revision", nlohmann::json()) != kKeyRevision && entry["node"].is_string()) {
      entry["node"].get_to(tuned.node);
      tuned.earlierFile = path;
    }
  }
  return tuning;
}

void writeTuningFile(const std::string &path, const Tuning &tuning) {
  using Json = nlohmann::ordered_json;
  Json root = {{"format", kFormat},
               {"version", kVersion},
               {"key_revision", kKeyRevision},
               {"device", tuning.device},
               {"speedup", roundSpeedup(tuning.speedup)},
               {"dispatches", Json::object()}};
  for (const auto &[key, tuned] : tuning.tilings)
    root["dispatches"][key] = {
        {"node", tuned.node}, {"tiling", tuned.tiling}, {"speedup", roundSpeedup(tuned.speedup)}};
  replaceFile(path, [&](llvm::raw_pwrite_stream &stream) {
    stream << root.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << "\n";
  });
}

std::string hashText(std::string_view text) {
  return llvm::toHex(llvm::BLAKE3::hash<12>(llvm::arrayRefFromStringRef(text)), /*LowerCase=*/true);
}

std::string hashTilings(const Tuning &tuning) {
  std::string text;
  for (const auto &[key, tuned] : tuning.tilings)
    text += key + " " + tuned.tiling + "\n";
  return hashText(text);
}

} // namespace modelc
