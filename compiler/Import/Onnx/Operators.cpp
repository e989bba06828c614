#include "compiler/Import/Onnx/Operators.h"

#include <algorithm>

namespace modelc::onnx_import {

static auto getKey(const Operator &op) { return std::tie(op.domain, op.name, op.since); }

const Operators &getAllOperators() {
  static const Operators all = [] {
    Operators table;
    for (auto family : {getActivationOperators,     getArithmeticOperators,
                        getAttentionOperators,      getClassicalOperators,
                        getControlOperators,        getExperimentalOperators,
                        getIndexingOperators,       getMicrosoftAttentionOperators,
                        getMicrosoftFusedOperators, getMicrosoftQuantizedOperators,
                        getNgramOperators,          getNormalizationOperators,
                        getOptimizerOperators,      getProductOperators,
                        getQuantizedOperators,      getRandomOperators,
                        getRecurrentOperators,      getReductionOperators,
                        getRegionOperators,         getResizeOperators,
                        getSamplingOperators,       getScatterOperators,
                        getSelectionOperators,      getShapeOperators,
                        getSignalOperators,         getSourceOperators,
                        getSequenceOperators,       getSparseOperators,
                        getTreeOperators,           getWindowOperators})
      std::ranges::move(family(), std::back_inserter(table));
    std::ranges::sort(table, {}, getKey);
    return table;
  }();
  return all;
}

std::optional<std::string_view> findExclusion(const std::string &domain, const std::string &name) {
  constexpr std::string_view kStrings = "it works on strings, which are not supported";
  constexpr std::string_view kMaps = "it works on maps, which are not supported";
  static const std::map<std::pair<std::string, std::string>, std::string_view> reasons = {
      {{"", "ImageDecoder"}, "image decoding is not supported"},
      {{"", "RegexFullMatch"}, kStrings},
      {{"", "StringConcat"}, kStrings},
      {{"", "StringNormalizer"}, kStrings},
      {{"", "StringSplit"}, kStrings},
      {{"ai.onnx.ml", "CastMap"}, kMaps},
      {{"ai.onnx.ml", "CategoryMapper"}, kStrings},
      {{"ai.onnx.ml", "DictVectorizer"}, kMaps},
      {{"ai.onnx.ml", "ZipMap"}, kMaps},
      {{"ai.onnx.preview.training", "Gradient"}, "automatic differentiation is not supported"},
  };
  auto found = reasons.find({domain, name});
  return found == reasons.end() ? std::nullopt : std::optional(found->second);
}

const Operator *findOperator(const std::string &domain, const std::string &name, int64_t opset) {
  const Operators &all = getAllOperators();
  auto after =
      std::upper_bound(all.begin(), all.end(), std::tie(domain, name, opset),
                       [](const auto &key, const Operator &op) { return key < getKey(op); });
  if (after == all.begin())
    return nullptr;
  const Operator &op = *std::prev(after);
  return op.domain == domain && op.name == name ? &op : nullptr;
}

} // namespace modelc::onnx_import
