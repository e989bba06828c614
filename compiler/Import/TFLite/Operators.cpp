#include "compiler/Import/TFLite/Operators.h"

#include "compiler/Import/TFLite/OperatorPage.h"

namespace modelc::tflite {
namespace {

constexpr const char *kIntroduction = R"(# TFLite operators

`./dev run modelc-operators tflite > docs/reference/tflite-operators.md` writes this page from the compiler's
table of handlers. [Model formats](formats.md#tflite) says what holds for all of them.

)";

} // namespace

const Operators &getAllOperators() {
  static const Operators kAll = [] {
    Operators all;
    for (auto get :
         {getControlOperators, getDetectionOperators, getElementwiseOperators, getIndexingOperators,
          getRecurrentOperators, getReductionOperators, getShapeOperators, getWindowOperators})
      all.merge(get());
    return all;
  }();
  return kAll;
}

std::string explainMissing(Builtin builtin, const std::string &kind) {
  if (builtin != Builtin::CUSTOM)
    return "the operator is not supported\n  note: --keep can cut the model before this node";
  if (kind.starts_with("Flex"))
    return "this is a Flex operator, which only TensorFlow itself can run\n"
           "  note: convert the model without SELECT_TF_OPS, or export it to ONNX";
  if (kind == "edgetpu-custom-op")
    return "the model has been compiled for an Edge TPU\n"
           "  note: use the file from before that step";
  return "this custom operator is not known\n  note: --keep can cut the model before this node";
}

std::string writeOperatorPage() {
  Operators custom = getAllOperators();
  std::map<std::string, bool> builtins;
  for (Builtin builtin : EnumValuesBuiltin())
    if (builtin != Builtin::CUSTOM && builtin != Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES)
      builtins[EnumNameBuiltin(builtin)] = custom.erase(EnumNameBuiltin(builtin)) > 0;
  std::string supported, refused, others;
  for (const auto &[name, hasHandler] : builtins)
    (hasHandler ? supported : refused) += "- " + name + "\n";
  for (const auto &[name, handler] : custom)
    others += "- " + name + "\n";
  return kIntroduction + ("## Builtin\n\n" + supported) + "\n## Custom\n\n" + others +
         "\n## Refused\n\nAll Flex operators, all other custom and StableHLO operators, and:\n\n" +
         refused;
}

} // namespace modelc::tflite
