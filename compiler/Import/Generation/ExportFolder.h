// What a folder from Optimum or onnxruntime-genai says about its model.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace modelc {

struct ExportFolder {
  /// The decoder that takes a cache. The other two paths may be empty.
  std::string decoder, encoder;
  /// The decoder that computes the cache of the encoder's keys and values, unless the encoder does.
  std::string firstDecoder;
  /// An exporter that writes a second decoder for the prompt traces this one with a single token.
  bool takesOneToken = false;

  // The names of the decoder's ports.
  std::string tokens = "input_ids", mask = "attention_mask", positions = "position_ids";
  std::string logits = "logits";
  /// Pairs of a cache's input and its output, as --state takes them.
  std::vector<std::string> caches = {"past_key_values.*=present.*"};

  std::vector<int32_t> endTokens;
  /// The most positions that the model was trained for.
  std::optional<int64_t> positionLimit;
  /// The whole numbers in its config files, by key, for the sizes that the graphs leave open.
  std::map<std::string, int64_t> numbers;
};

/// Refuses a folder that is no such export.
ExportFolder readExportFolder(const std::string &path);

} // namespace modelc
