#include "run/SelfCheck.h"

#include "Float16.h"
#include "bundle/Tensors.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace modelc::runtime {

namespace {

/// Small floats count as their codes.
double valueOf(modelc_type type, const void *elements, size_t index) {
  size_t size = describeType(type).size();
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const std::byte *>(elements) + index * size, size);
  auto signExtend = [&](size_t width) {
    return static_cast<double>(static_cast<int64_t>(bits << (64 - width)) >> (64 - width));
  };
  switch (type) {
  case MODELC_TYPE_FLOAT32:
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  case MODELC_TYPE_FLOAT16:
    return widenHalf(static_cast<uint16_t>(bits));
  case MODELC_TYPE_BFLOAT16:
    return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  case MODELC_TYPE_FLOAT64:
    return std::bit_cast<double>(bits);
  case MODELC_TYPE_INT8:
  case MODELC_TYPE_INT16:
  case MODELC_TYPE_INT32:
  case MODELC_TYPE_INT64:
    return signExtend(8 * size);
  case MODELC_TYPE_INT4:
    return signExtend(4);
  case MODELC_TYPE_INT2:
    return signExtend(2);
  default:
    return static_cast<double>(bits);
  }
}

bool isClose(double actual, double expected, double tolerance) {
  bool areBothNan = __builtin_isnan(actual) && __builtin_isnan(expected);
  return areBothNan || actual == expected ||
         (actual - expected <= tolerance && expected - actual <= tolerance);
}

Status compare(const Bundle &bundle, const modelc_tensor &output, const schema::TestTensor &test) {
  if (!std::ranges::equal(std::span(output.shape, output.rank),
                          std::span(test.shape()->data(), test.shape()->size()))) {
    fail(MODELC_CHECK_FAILED, "output '%s' has the wrong shape, ", output.name);
    appendShape(output);
    return MODELC_CHECK_FAILED;
  }
  Bytes reference = bundle.segment(test.segment());
  for (size_t index = 0; index < reference.size() / describeType(output.type).size(); ++index) {
    double actual = valueOf(output.type, output.data, index);
    double expected = valueOf(output.type, reference.data(), index);
    if (!isClose(actual, expected, test.tolerance()))
      return fail(MODELC_CHECK_FAILED, "element %zu of output '%s' is %.9g instead of %.9g", index,
                  output.name, actual, expected);
  }
  return MODELC_OK;
}

} // namespace

Status SelfCheck::init(const Model &model) {
  MODELC_TRY(session.init(model));
  // Fresh memory is zero, and so may be what a kernel that does nothing should have written.
  session.startPoisoning();
  MODELC_TRY(run.init(session));
  const Bundle &bundle = model.bundle();
  Array<modelc_vulkan_tensor> inputs;
  MODELC_TRY(inputs.allocate(bundle.inputs().size()));
  for (uint32_t index = 0; index < inputs.size(); ++index) {
    const schema::TestTensor &test = *bundle.schedule().self_check()->inputs()->Get(index);
    const modelc_tensor_info &info = bundle.inputs()[index];
    inputs[index] = {info.name, info.type, test.shape()->size(), test.shape()->data(),
                     bundle.segment(test.segment()).data()};
  }
  return run.begin({.inputs = inputs.data(), .input_count = inputs.size()});
}

Status SelfCheck::advance(CommandList &commands, bool &hasRecorded) {
  hasRecorded = progress != MODELC_VULKAN_DONE;
  if (hasRecorded) {
    MODELC_TRY(run.record(commands, kSubmissionSeconds, progress));
    session.states.noteDelivered();
    return MODELC_OK;
  }
  const modelc_tensor *outputs = nullptr;
  MODELC_TRY(run.finish(outputs));
  const Bundle &bundle = session.model().bundle();
  for (const schema::TestTensor *test : *bundle.schedule().self_check()->outputs())
    MODELC_TRY(compare(bundle, *outputs++, *test));
  return MODELC_OK;
}

} // namespace modelc::runtime
