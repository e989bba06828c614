// Opens a bundle as an app would, and reads all that the API then tells of it.
#include "modelc/modelc.h"

#include <cstdlib>
#include <cstring>

namespace {

/// Keeps the reads from being optimised away.
volatile size_t sink;

void read(const modelc_tensor_info &tensor) {
  sink = std::strlen(tensor.name) + std::strlen(modelc_type_name(tensor.type));
  for (size_t axis = 0; axis < tensor.rank; ++axis)
    sink = tensor.shape[axis] + (tensor.symbols[axis] ? std::strlen(tensor.symbols[axis]) : 0);
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  modelc_bundle *bundle = nullptr;
  if (modelc_bundle_open_memory(data, size, nullptr, &bundle) != MODELC_OK) {
    if (bundle || *modelc_last_error() == '\0')
      std::abort();
    return 0;
  }
  const modelc_bundle_info &info = *modelc_bundle_get_info(bundle);
  for (size_t i = 0; i < info.input_count; ++i)
    read(*modelc_bundle_get_input(bundle, i));
  for (size_t i = 0; i < info.output_count; ++i)
    read(*modelc_bundle_get_output(bundle, i));
  for (size_t i = 0; i < info.state_count; ++i)
    read(*modelc_bundle_get_state(bundle, i));
  for (size_t i = 0; i < info.symbol_count; ++i)
    sink = std::strlen(modelc_bundle_get_symbol(bundle, i)->name);
  modelc_bundle_release(bundle);
  return 0;
}
