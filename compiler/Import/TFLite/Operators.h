// The table of TFLite operators. Each family of handlers is one file in Operators/.
#pragma once

#include "compiler/Import/Results.h"
#include "compiler/Import/TFLite/Node.h"

#include <map>

namespace modelc::tflite {

/// By the name of a builtin or custom operator.
using Operators = std::map<std::string, std::function<Results(Node &)>>;

const Operators &getAllOperators();
/// What to tell the user about an operator that has no handler.
std::string explainMissing(Builtin builtin, const std::string &kind);

Operators getControlOperators();
Operators getDetectionOperators();
Operators getElementwiseOperators();
Operators getIndexingOperators();
Operators getRecurrentOperators();
Operators getReductionOperators();
Operators getShapeOperators();
Operators getWindowOperators();

} // namespace modelc::tflite
