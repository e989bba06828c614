#include "run/SelfCheck.h"

#include "Elements.h"
#include "bundle/Tensors.h"

#include <algorithm>

namespace modelc::runtime {

namespace {

Status compare(const Bundle &bundle, const modelc_tensor &output, const schema::TestTensor &test) {
  if (!std::ranges::equal(std::span(output.shape, output.rank),
                          std::span(test.shape()->data(), test.shape()->size()))) {
    fail(MODELC_CHECK_FAILED, "output '%s' has the wrong shape, ", output.name);
    appendShape(output);
    return MODELC_CHECK_FAILED;
  }
  Bytes expected = bundle.segment(test.segment());
  size_t count = expected.size() / describeType(output.type).size();
  if (auto index =
          format::findMismatch(output.type, output.data, expected.data(), count, test.tolerance()))
    return fail(MODELC_CHECK_FAILED, "element %zu of output '%s' is %.9g instead of %.9g", *index,
                output.name, format::readElement(output.type, output.data, *index),
                format::readElement(output.type, expected.data(), *index));
  return MODELC_OK;
}

} // namespace

Status SelfCheck::init(const Model &model) {
  MODELC_TRY(session.init(model, {.grow_on_demand = 1}));
  // Fresh memory is zero, and so may be what a kernel that does nothing should have written.
  session.startPoisoning();
  MODELC_TRY(run.init(session));
  const Bundle &bundle = model.bundle();
  Array<modelc_vulkan_tensor> inputs;
  MODELC_TRY(inputs.allocate(bundle.info().input_count));
  for (uint32_t index = 0; index < inputs.size(); ++index) {
    const schema::TestTensor &test = *bundle.schedule().self_check()->inputs()->Get(index);
    const modelc_tensor_info &info = bundle.inputs()[index];
    inputs[index] = {info.name, info.type, test.shape()->size(), test.shape()->data(),
                     bundle.segment(test.segment()).data()};
  }
  return run.begin({.inputs = inputs.data(), .input_count = inputs.size()});
}

Status SelfCheck::advance(CommandList &commands, double seconds, bool &hasRecorded) {
  hasRecorded = progress != MODELC_VULKAN_DONE;
  if (hasRecorded) {
    MODELC_TRY(run.record(commands, seconds, progress));
    run.noteDelivered();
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
