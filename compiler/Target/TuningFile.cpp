#include "compiler/Target/TuningFile.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/OutputFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/JSON.h"

namespace json = llvm::json;

namespace modelc {
namespace {

constexpr llvm::StringLiteral kFormat = "modelc-tuning";
/// Raised only when an older compiler would misread a file. Unknown keys are ignored.
constexpr int64_t kVersion = 1;
/// The parser recurses, and a tuning file nests three deep.
constexpr int kMaxDepth = 64;

bool isTooDeep(std::string_view text) {
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    char next = text[at];
    at += inString && next == '\\';
    inString ^= next == '"';
    if (!inString)
      depth += (next == '[' || next == '{') - (next == ']' || next == '}');
  }
  return depth > kMaxDepth;
}

void writeSpeedup(json::OStream &out, double speedup) {
  out.attributeBegin("speedup");
  out.rawValue(llvm::formatv("{0:f3}", speedup).str());
  out.attributeEnd();
}

} // namespace

Tuning readTuningFile(const std::string &path) {
  Bytes file = mapFile(path);
  if (isTooDeep(file.data))
    refuse("{0}: not a tuning file", path);
  llvm::Expected<json::Value> parsed = json::parse(file.data);
  if (!parsed)
    refuse("{0}: not a tuning file: {1}", path, llvm::toString(parsed.takeError()));
  const json::Object *root = parsed->getAsObject();
  if (!root || root->getString("format") != kFormat || !root->getInteger("version"))
    refuse("{0}: not a tuning file\n  note: `modelc tune` writes one", path);
  if (int64_t version = *root->getInteger("version"); version != kVersion)
    refuse("{0}: the tuning file has version {1}, but this compiler reads version {2}\n"
           "  note: run `modelc tune` again",
           path, version, kVersion);
  const json::Object *dispatches = root->getObject("dispatches");
  if (!dispatches)
    refuse("{0}: the tuning file has no \"dispatches\"", path);

  Tuning tuning;
  for (const auto &[key, value] : *dispatches) {
    const json::Object *entry = value.getAsObject();
    if (!entry || !entry->getString("tiling"))
      refuse("{0}: dispatch {1} has no \"tiling\"", path, key.str());
    tuning.tilings[key.str()].tiling = entry->getString("tiling")->str();
  }
  return tuning;
}

void writeTuningFile(const std::string &path, const Tuning &tuning) {
  replaceFile(path, [&](llvm::raw_pwrite_stream &stream) {
    json::OStream out(stream, /*IndentSize=*/2);
    auto writeText = [&](llvm::StringRef key, const std::string &text) {
      out.attribute(key, json::isUTF8(text) ? text : json::fixUTF8(text));
    };
    out.object([&] {
      out.attribute("format", kFormat);
      out.attribute("version", kVersion);
      writeText("device", tuning.device);
      writeSpeedup(out, tuning.speedup);
      out.attributeObject("dispatches", [&] {
        for (const auto &[key, tuned] : tuning.tilings)
          out.attributeObject(key, [&] {
            writeText("node", tuned.node);
            writeText("tiling", tuned.tiling);
            writeSpeedup(out, tuned.speedup);
          });
      });
    });
    stream << "\n";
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
