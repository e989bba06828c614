#include "compiler/Import/Generation/ExportFolder.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <filesystem>

namespace modelc {
namespace {

namespace fs = std::filesystem;
using llvm::json::Object;

/// Empty if there is no such file.
Object readConfig(const fs::path &path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored))
    return {};
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(decodeText(mapFile(path).data));
  if (!value)
    refuse("{0}: it is not valid JSON: {1}", path.string(), llvm::toString(value.takeError()));
  if (!value->getAsObject())
    refuse("{0}: it holds no JSON object", path.string());
  return std::move(*value->getAsObject());
}

Object getPart(const Object &object, llvm::StringRef key) {
  return object.getObject(key) ? *object.getObject(key) : Object();
}

/// The first of `configs` that has a key decides.
void readNumbers(const std::vector<Object> &configs, ExportFolder &folder) {
  for (const Object &config : configs) {
    for (const auto &[key, value] : config)
      if (std::optional<int64_t> number = value.getAsInteger(); number > 0 && number <= INT32_MAX)
        folder.numbers.emplace(key.str(), *number);
    const llvm::json::Value *ends = config.get("eos_token_id");
    if (!ends || !folder.endTokens.empty())
      continue;
    for (const llvm::json::Value &end :
         ends->getAsArray() ? *ends->getAsArray() : llvm::json::Array{*ends})
      if (std::optional<int64_t> token = end.getAsInteger(); token >= 0 && token <= INT32_MAX)
        folder.endTokens.push_back(static_cast<int32_t>(*token));
  }
  for (const char *key :
       {"context_length", "max_target_positions", "max_position_embeddings", "n_positions"})
    if (!folder.positionLimit && folder.numbers.contains(key))
      folder.positionLimit = folder.numbers.at(key);
}

void readGenaiPorts(const fs::path &path, const Object &model, ExportFolder &folder) {
  Object decoder = getPart(model, "decoder"), encoder = getPart(model, "encoder");
  Object inputs = getPart(decoder, "inputs"), outputs = getPart(decoder, "outputs");
  if (!decoder.getString("filename"))
    refuse("{0}: it names no file in model.decoder.filename",
           (path / "genai_config.json").string());
  folder.decoder = path / decoder.getString("filename").value_or("").str();
  if (std::optional<llvm::StringRef> file = encoder.getString("filename"))
    folder.encoder = path / file->str();
  folder.tokens = inputs.getString("input_ids").value_or(folder.tokens);
  folder.mask = inputs.getString("attention_mask").value_or(folder.mask);
  folder.positions = inputs.getString("position_ids").value_or(folder.positions);
  folder.logits = outputs.getString("logits").value_or(folder.logits);

  std::vector<std::string> caches;
  for (const auto &[key, value] : getPart(encoder, "outputs"))
    outputs.try_emplace(key, value);
  for (const auto &[key, value] : inputs) {
    auto [before, after] = llvm::StringRef(key).split("past");
    std::optional<llvm::StringRef> input = value.getAsString(),
                                   output = outputs.getString((before + "present" + after).str());
    if (!input || !output)
      continue;
    llvm::SmallVector<llvm::StringRef> pieces;
    std::string pair = (*input + "=" + *output).str();
    llvm::StringRef(pair).split(pieces, "%d");
    caches.push_back(llvm::join(pieces, "*"));
  }
  if (!caches.empty())
    folder.caches = caches;
}

/// `stem`.onnx, or else its only variant, such as `stem`_fp16.onnx. Empty if there is none.
std::string findGraph(const fs::path &path, const std::string &stem) {
  std::error_code ignored;
  // A model hub keeps the graphs in a folder of their own.
  for (const fs::path &place : {path, path / "onnx"}) {
    if (fs::exists(place / (stem + ".onnx"), ignored))
      return place / (stem + ".onnx");
    std::vector<std::string> variants;
    for (const fs::directory_entry &file : fs::directory_iterator(place, ignored))
      if (std::string name = file.path().filename(); name.starts_with(stem + "_") &&
                                                     name.ends_with(".onnx") &&
                                                     !name.starts_with(stem + "_merged"))
        variants.push_back(name);
    std::ranges::sort(variants);
    if (variants.size() > 1)
      refuse("{0}: it has several variants of one graph: {1}\n"
             "  note: give the one to compile the name {2}.onnx",
             place.string(), llvm::join(variants, ", "), stem);
    if (!variants.empty())
      return place / variants[0];
  }
  return "";
}

void findOptimumGraphs(const fs::path &path, ExportFolder &folder) {
  folder.encoder = findGraph(path, "encoder_model");
  folder.decoder = folder.encoder.empty() ? findGraph(path, "model") : "";
  if (!folder.decoder.empty())
    return;
  folder.takesOneToken = true;
  folder.decoder = findGraph(path, "decoder_with_past_model");
  folder.firstDecoder = findGraph(path, "decoder_model");
  if (folder.decoder.empty() || folder.firstDecoder.empty())
    if (std::string merged = findGraph(path, "decoder_model_merged"); !merged.empty())
      folder.decoder = folder.firstDecoder = merged;
  if (folder.decoder.empty())
    refuse("{0}: this folder has no model.onnx, decoder_with_past_model.onnx or "
           "decoder_model_merged.onnx\n  note: export the model with 'optimum-cli export onnx', "
           "for a task that ends in -with-past",
           path.string());
}

} // namespace

ExportFolder readExportFolder(const std::string &path) {
  fs::path root = path;
  Object config = readConfig(root / "config.json");
  Object genai = getPart(readConfig(root / "genai_config.json"), "model");
  if (config.empty() && genai.empty())
    refuse("{0}: this is a folder, and it has no config.json or genai_config.json\n"
           "  note: name a model's file, or a folder that Optimum or onnxruntime-genai has written",
           path);
  ExportFolder folder;
  Object preprocessor = readConfig(root / "preprocessor_config.json");
  readNumbers({genai, getPart(genai, "decoder"), readConfig(root / "generation_config.json"),
               config, getPart(config, "decoder"), getPart(config, "encoder"), preprocessor,
               getPart(preprocessor, "size")},
              folder);
  if (genai.empty())
    findOptimumGraphs(root, folder);
  else
    readGenaiPorts(root, genai, folder);
  return folder;
}

} // namespace modelc
