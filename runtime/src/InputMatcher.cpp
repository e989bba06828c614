#include "InputMatcher.h"

#include "ElementTypes.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

Status InputMatcher::init(const Bundle &owner) {
  bundle = &owner;
  return tensors.allocate(owner.inputs().size());
}

Status InputMatcher::match(std::span<const modelc_tensor> given, Sizes &sizes) {
  MODELC_TRY(matchNames(given));
  sizes.unsetSymbols();
  for (size_t input = 0; input < tensors.size(); ++input) {
    MODELC_TRY(checkFixedParts(input));
    MODELC_TRY(bindSymbols(input, sizes));
  }
  sizes.evaluate();
  for (size_t input = 0; input < tensors.size(); ++input)
    MODELC_TRY(checkSymbolicAxes(input, sizes));
  return sizes.check();
}

Status InputMatcher::matchNames(std::span<const modelc_tensor> given) {
  std::span<const modelc_tensor_info> inputs = bundle->inputs();
  std::ranges::fill(tensors, nullptr);
  for (const modelc_tensor &tensor : given) {
    if (!tensor.name)
      return fail(MODELC_INVALID_ARGUMENT, "an input has no name");
    auto found = std::ranges::find_if(inputs, [&](const modelc_tensor_info &input) {
      return std::strcmp(input.name, tensor.name) == 0;
    });
    if (found == inputs.end()) {
      fail(MODELC_INVALID_ARGUMENT, "%s has no input named '%s'", bundle->name(), tensor.name);
      noteInputNames();
      return MODELC_INVALID_ARGUMENT;
    }
    if (std::exchange(tensors[found - inputs.begin()], &tensor))
      return fail(MODELC_INVALID_ARGUMENT, "input '%s' is given twice", tensor.name);
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (tensors[input])
      continue;
    fail(MODELC_INVALID_ARGUMENT, "input '%s' of %s is missing", inputs[input].name,
         bundle->name());
    noteInputNames();
    return MODELC_INVALID_ARGUMENT;
  }
  return MODELC_OK;
}

void InputMatcher::noteInputNames() const {
  if (bundle->inputs().empty())
    appendToError("\n  note: it takes no inputs");
  const char *separator = "\n  note: its inputs are ";
  for (const modelc_tensor_info &input : bundle->inputs())
    appendToError("%s'%s'", std::exchange(separator, ", "), input.name);
}

Status InputMatcher::checkFixedParts(size_t input) const {
  const modelc_tensor &tensor = *tensors[input];
  const modelc_tensor_info &expected = bundle->inputs()[input];
  if (tensor.type != expected.type) {
    const char *type = describeType(tensor.type).name;
    return fail(MODELC_INVALID_ARGUMENT, "input '%s' has type %s, but %s takes %s", tensor.name,
                type ? type : "unknown", bundle->name(), describeType(expected.type).name);
  }
  if (tensor.rank != 0 && !tensor.shape)
    return fail(MODELC_INVALID_ARGUMENT, "input '%s' has a null shape", tensor.name);
  if (tensor.rank != expected.rank)
    return failOnShape(input);
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    if (tensor.shape[axis] < 0 ||
        (expected.shape[axis] >= 0 && tensor.shape[axis] != expected.shape[axis]))
      return failOnShape(input);
  return MODELC_OK;
}

Status InputMatcher::bindSymbols(size_t input, Sizes &sizes) const {
  const modelc_tensor &tensor = *tensors[input];
  const auto &shape = *bundle->schedule().inputs()->Get(input)->shape();
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    const schema::Expression &node = *bundle->schedule().expressions()->Get(shape[axis]);
    if (node.op() != schema::Operator::Symbol || sizes.isSet(node.value()))
      continue;
    const modelc_symbol_info &symbol = bundle->symbols()[node.value()];
    int64_t size = tensor.shape[axis];
    if (size < symbol.min || size > symbol.max)
      return fail(MODELC_INVALID_ARGUMENT,
                  "input '%s' has %s=%" PRId64 ", but %s was compiled for %s=%" PRId64 "..%" PRId64
                  "\n  note: compile with --dim %s=%" PRId64 "..%" PRId64,
                  tensor.name, symbol.name, size, bundle->name(), symbol.name, symbol.min,
                  symbol.max, symbol.name, std::min(size, symbol.min), std::max(size, symbol.max));
    sizes.set(node.value(), size);
  }
  return MODELC_OK;
}

Status InputMatcher::checkSymbolicAxes(size_t input, const Sizes &sizes) const {
  const modelc_tensor &tensor = *tensors[input];
  const auto &shape = *bundle->schedule().inputs()->Get(input)->shape();
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == sizes[shape[axis]])
      continue;
    failOnShape(input);
    const char *separator = "\n  note: the sizes given before it make that [";
    for (uint32_t size : shape)
      appendToError("%s%" PRId64, std::exchange(separator, ", "), sizes[size]);
    appendToError("]");
    return MODELC_INVALID_ARGUMENT;
  }
  return MODELC_OK;
}

Status InputMatcher::failOnShape(size_t input) const {
  const modelc_tensor &tensor = *tensors[input];
  const modelc_tensor_info &expected = bundle->inputs()[input];
  fail(MODELC_INVALID_ARGUMENT, "input '%s' has shape [", tensor.name);
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    appendToError("%s%" PRId64, axis == 0 ? "" : ", ", tensor.shape[axis]);
  appendToError("], but %s takes [", bundle->name());
  for (uint32_t axis = 0; axis < expected.rank; ++axis) {
    appendToError("%s", axis == 0 ? "" : ", ");
    if (expected.shape[axis] >= 0)
      appendToError("%" PRId64, expected.shape[axis]);
    else
      appendToError("%s", expected.symbols[axis] ? expected.symbols[axis] : "?");
  }
  appendToError("]");
  return MODELC_INVALID_ARGUMENT;
}

} // namespace modelc::runtime
