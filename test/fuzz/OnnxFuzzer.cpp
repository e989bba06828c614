#include "compiler/Import/Onnx/Importer.h"
#include "test/fuzz/ImportHarness.h"

using namespace modelc;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto import = [](Builder &builder, const Bytes &file) {
    // seeds.py puts external data in that folder.
    importOnnx(builder, file, "external/model.onnx", {}, {});
  };
  fuzz::checkImport({reinterpret_cast<const char *>(data), size}, import);
  return 0;
}
