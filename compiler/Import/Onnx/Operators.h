// The table of ONNX operators. Each family of handlers is one file in Operators/.
#pragma once

#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Results.h"

namespace modelc::onnx_import {

struct Operator {
  std::string name;
  /// The first opset that the handler is right for.
  int64_t since;
  std::function<Results(Node &)> build;
  std::string domain = "";
};
using Operators = std::vector<Operator>;

/// The domain of ONNX Runtime's own operators.
constexpr const char *kMicrosoft = "com.microsoft";

/// The handler for this opset, or null.
const Operator *findOperator(const std::string &domain, const std::string &name, int64_t opset);
/// By domain, name and opset.
const Operators &getAllOperators();
/// Why a standard operator has no handler, where that is by design.
std::optional<std::string_view> findExclusion(const std::string &domain, const std::string &name);

Operators getActivationOperators();
Operators getArithmeticOperators();
Operators getAttentionOperators();
Operators getClassicalOperators();
Operators getControlOperators();
Operators getExperimentalOperators();
Operators getIndexingOperators();
Operators getMicrosoftAttentionOperators();
Operators getMicrosoftFusedOperators();
Operators getMicrosoftQuantizedOperators();
Operators getNgramOperators();
Operators getNormalizationOperators();
Operators getOptimizerOperators();
Operators getProductOperators();
Operators getQuantizedOperators();
Operators getRandomOperators();
Operators getRecurrentOperators();
Operators getReductionOperators();
Operators getRegionOperators();
Operators getResizeOperators();
Operators getSamplingOperators();
Operators getScatterOperators();
Operators getSelectionOperators();
Operators getSequenceOperators();
Operators getShapeOperators();
Operators getSignalOperators();
Operators getSourceOperators();
Operators getSparseOperators();
Operators getTreeOperators();
Operators getWindowOperators();

} // namespace modelc::onnx_import
