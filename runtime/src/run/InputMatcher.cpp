#include "run/InputMatcher.h"

#include "Arithmetic.h"
#include "Elements.h"
#include "bundle/Tensors.h"

#include <bit>

namespace modelc::runtime {

Status InputMatcher::init(const Model &owner) {
  model = &owner;
  bundle = &owner.bundle();
  return allInputs.allocate(bundle->inputs().size());
}

Status InputMatcher::choose(const modelc_vulkan_run &run, const Entry *&chosen) {
  entry = chosen;
  inputs = {allInputs.data(), entry->inputs.size()};
  MODELC_TRY(matchNames({run.inputs, run.input_count}));
  if (!entry->condition)
    return MODELC_OK;
  int64_t holds = 0;
  MODELC_TRY(describe(*entry->condition, run));
  const modelc_tensor &tensor = inputs[*entry->condition].tensor;
  if (entry->conditionAxis)
    holds = *entry->conditionAxis >= tensor.rank || tensor.shape[*entry->conditionAxis] != 1;
  else
    MODELC_TRY(readElement(*entry->condition, 0, holds));
  return holds != 0 ? MODELC_OK : choose(run, ++chosen);
}

Status InputMatcher::readElement(size_t input, uint32_t element, int64_t &value) const {
  const modelc_tensor &tensor = inputs[input].tensor;
  const modelc_vulkan_tensor &given = *inputs[input].given;
  value = 0;
  if (byteSize(tensor, UINT64_MAX).value_or(0) / describeType(tensor.type).size() <= element)
    return MODELC_OK;
  if (!tensor.data || given.buffer.handle || given.image.handle || inputs[input].isTape)
    return fail(MODELC_INVALID_ARGUMENT,
                "the host reads input '%s' before the run, so it must be in host memory, and the "
                "same in all steps",
                tensor.name);
  double number = format::readElement(tensor.type, tensor.data, element);
  bool isFloat = tensor.type <= MODELC_TYPE_FLOAT64;
  value = std::bit_cast<int64_t>(number);
  value = isFloat ? value : format::apply(schema::Operator::ToInteger, value, 0);
  return MODELC_OK;
}

Status InputMatcher::readElements(Sizes &sizes) const {
  if (entry->computed.size() == 0)
    return MODELC_OK;
  const auto &nodes = *bundle->schedule().expressions();
  uint32_t shared = bundle->schedule().programs()->Get(0)->expressions_begin();
  for (uint32_t index = 0; index < shared; ++index) {
    const schema::Expression &node = *nodes[index];
    uint64_t input = node.value() - entry->inputs.first;
    if (node.op() != schema::Operator::Element || input >= inputs.size())
      continue;
    int64_t value = 0;
    MODELC_TRY(readElement(input, node.lhs(), value));
    sizes.setElement(index, value);
  }
  return MODELC_OK;
}

Status InputMatcher::match(const modelc_vulkan_run &run, Sizes &sizes) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    MODELC_TRY(describe(input, run));
    MODELC_TRY(bindSymbols(input, sizes));
  }
  MODELC_TRY(readElements(sizes));
  MODELC_TRY(sizes.compute(*entry));
  for (size_t input = 0; input < inputs.size(); ++input)
    MODELC_TRY(checkSymbolicAxes(input, sizes));
  return MODELC_OK;
}

Status InputMatcher::matchNames(std::span<const modelc_vulkan_tensor> given) {
  for (Input &input : inputs)
    input.given = nullptr;
  for (const modelc_vulkan_tensor &tensor : given) {
    uint32_t index = 0;
    MODELC_TRY(bundle->find("input", entry->inputInfos, tensor.name, index));
    if (std::exchange(inputs[index].given, &tensor))
      return fail(MODELC_INVALID_ARGUMENT, "input '%s' is given twice", tensor.name);
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].given)
      continue;
    fail(MODELC_INVALID_ARGUMENT, "input '%s' of %s is missing", entry->inputInfos[input].name,
         bundle->name());
    noteNames("input", entry->inputInfos);
    return MODELC_INVALID_ARGUMENT;
  }
  return MODELC_OK;
}

Status InputMatcher::describe(size_t index, const modelc_vulkan_run &run) {
  uint32_t steps = run.steps;
  Input &input = inputs[index];
  const modelc_tensor_info &expected = entry->inputInfos[index];
  modelc_tensor &tensor = input.tensor = plainTensorOf(*input.given);
  MODELC_TRY(matchImage(*model, run, *input.given, /*isOutput=*/false, entry->inputs.first + index,
                        input.image));
  if (input.image.handle)
    tensor = {tensor.name, expected.type, expected.rank, &input.image.shape[4 - expected.rank]};
  input.isTape = steps != 0 && tensor.rank == expected.rank + 1 && tensor.shape;
  if (input.isTape) {
    if (tensor.shape[0] != steps)
      return fail(MODELC_INVALID_ARGUMENT,
                  "input '%s' is a tape of %" PRId64 " steps, but the run has %u", tensor.name,
                  tensor.shape[0], steps);
    ++tensor.shape;
    --tensor.rank;
  }
  return bundle->checkFixedParts("input", tensor, expected);
}

Status InputMatcher::bindSymbols(size_t input, Sizes &sizes) const {
  const modelc_tensor &tensor = inputs[input].tensor;
  const auto &shape = *entry->inputs[input]->shape();
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    const schema::Expression &node = *bundle->schedule().expressions()->Get(shape[axis]);
    if (node.op() != schema::Operator::Symbol || sizes.isSet(node.value()))
      continue;
    MODELC_TRY(bundle->checkRange("input", tensor.name, node.value(), tensor.shape[axis]));
    sizes.set(node.value(), tensor.shape[axis]);
  }
  return MODELC_OK;
}

Status InputMatcher::checkSymbolicAxes(size_t input, const Sizes &sizes) const {
  const modelc_tensor &tensor = inputs[input].tensor;
  const auto &shape = *entry->inputs[input]->shape();
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == sizes[shape[axis]])
      continue;
    bundle->failOnShape("input", tensor, entry->inputInfos[input]);
    const char *separator = "\n  note: the sizes given before it make that [";
    for (uint32_t size : shape)
      appendToError("%s%" PRId64, std::exchange(separator, ", "), sizes[size]);
    appendToError("]");
    return MODELC_INVALID_ARGUMENT;
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
