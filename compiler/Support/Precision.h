// What a compile may do to the model's numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace modelc {

/// A layer is the dispatches that are named after one node of the model.
struct Precision {
  /// Whether weights and activations may be rounded to f16.
  bool half = false;
  /// 8 or 4 to quantise weights, and else 0.
  int64_t weightBits = 0;
  /// Whether matmuls with quantised weights may round their activations to 8 bits.
  bool byteActivations = false;
  /// Stores the quantised weights as floats again. `verify` checks the unpacking kernels by that.
  bool widensWeights = false;

  /// With `half`, the only layers that may be in f16. By default all may.
  std::optional<std::set<std::string>> halfLayers;
  /// With `half`, for a trial in place of a target that this machine cannot run: compiles for
  /// that family on this device, and rounds all that any target might.
  bool standsIn = false;
  /// With `half`, leaves every layer in f32 and adds outputs: the largest magnitude in each tensor
  /// that would be rounded, named by `kRangePrefix`, a number, a colon and the layer.
  bool measuresRanges = false;
  /// If set, receives the layers that could be in f16, in program order.
  std::vector<std::string> *candidates = nullptr;

  /// As on the command line, each with a space before it.
  std::string toFlags() const {
    std::string flags = !half ? "" : halfLayers ? " --precision auto" : " --precision fp16";
    flags += byteActivations ? " --activations int8" : "";
    return flags + (weightBits == 0 ? "" : " --weights int" + std::to_string(weightBits));
  }
};

constexpr std::string_view kRangePrefix = "modelc.range.";

} // namespace modelc
