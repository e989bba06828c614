#include "run/InputMatcher.h"

#include "bundle/Tensors.h"

namespace modelc::runtime {

Status checkImage(const Bundle &bundle, const modelc_vulkan_image &image,
                  const modelc_tensor_info &expected, bool isOutput) {
  auto refuse = [&](const char *cause) {
    return fail(MODELC_INVALID_ARGUMENT, "%s '%s' of %s cannot be this image: %s",
                isOutput ? "output" : "input", expected.name, bundle.name(), cause);
  };
  if ((expected.type != MODELC_TYPE_UINT8 && expected.type != MODELC_TYPE_FLOAT16) ||
      expected.rank < 3 || expected.rank > 4)
    return refuse("an image is a tensor [height, width, 4] of uint8 or float16");
  if (expected.type == MODELC_TYPE_FLOAT16 && image.format != VK_FORMAT_R16G16B16A16_SFLOAT)
    return refuse("float16 needs the format R16G16B16A16_SFLOAT");
  if (expected.type == MODELC_TYPE_UINT8 && image.format != VK_FORMAT_R8G8B8A8_UNORM &&
      image.format != VK_FORMAT_R8G8B8A8_SRGB && image.format != VK_FORMAT_R8G8B8A8_UINT)
    return refuse("uint8 needs the format R8G8B8A8_UNORM, _SRGB or _UINT");
  if (image.layout != VK_IMAGE_LAYOUT_GENERAL &&
      image.layout !=
          (isOutput ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL))
    return refuse("its layout does not allow the copy");
  if (image.extent.width == 0 || image.extent.height == 0)
    return refuse("its extent is empty");
  return MODELC_OK;
}

Status InputMatcher::init(const Bundle &owner) {
  bundle = &owner;
  return inputs.allocate(owner.inputs().size());
}

Status InputMatcher::match(std::span<const modelc_vulkan_tensor> given, uint32_t steps,
                           Sizes &sizes) {
  MODELC_TRY(matchNames(given));
  for (size_t input = 0; input < inputs.size(); ++input) {
    MODELC_TRY(describe(input, steps));
    MODELC_TRY(bindSymbols(input, sizes));
  }
  sizes.evaluate();
  for (size_t input = 0; input < inputs.size(); ++input)
    MODELC_TRY(checkSymbolicAxes(input, sizes));
  return MODELC_OK;
}

Status InputMatcher::matchNames(std::span<const modelc_vulkan_tensor> given) {
  for (Input &input : inputs)
    input.given = nullptr;
  for (const modelc_vulkan_tensor &tensor : given) {
    uint32_t index = 0;
    MODELC_TRY(bundle->find("input", bundle->inputs(), tensor.name, index));
    if (std::exchange(inputs[index].given, &tensor))
      return fail(MODELC_INVALID_ARGUMENT, "input '%s' is given twice", tensor.name);
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].given)
      continue;
    fail(MODELC_INVALID_ARGUMENT, "input '%s' of %s is missing", bundle->inputs()[input].name,
         bundle->name());
    noteNames("input", bundle->inputs());
    return MODELC_INVALID_ARGUMENT;
  }
  return MODELC_OK;
}

Status InputMatcher::describe(size_t index, uint32_t steps) {
  Input &input = inputs[index];
  const modelc_tensor_info &expected = bundle->inputs()[index];
  modelc_tensor &tensor = input.tensor = plainTensorOf(*input.given);
  if (const modelc_vulkan_image &image = input.given->image; image.handle) {
    MODELC_TRY(checkImage(*bundle, image, expected, /*isOutput=*/false));
    input.imageShape = {1, image.extent.height, image.extent.width, 4};
    tensor = {tensor.name, expected.type, expected.rank, &input.imageShape[4 - expected.rank]};
  }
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
  const auto &shape = *bundle->schedule().inputs()->Get(input)->shape();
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
  const auto &shape = *bundle->schedule().inputs()->Get(input)->shape();
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == sizes[shape[axis]])
      continue;
    bundle->failOnShape("input", tensor, bundle->inputs()[input]);
    const char *separator = "\n  note: the sizes given before it make that [";
    for (uint32_t size : shape)
      appendToError("%s%" PRId64, std::exchange(separator, ", "), sizes[size]);
    appendToError("]");
    return MODELC_INVALID_ARGUMENT;
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
