#include "compiler/Import/TFLite/Importer.h"
#include "compiler/Import/TFLite/TFLite_generated.h"
#include "test/fuzz/Dice.h"
#include "test/fuzz/ImportHarness.h"

#include <cstring>

using namespace modelc;

static bool isWellFormed(const uint8_t *data, size_t size) {
  flatbuffers::Verifier verifier(data, size);
  return tflite::VerifyModelBuffer(verifier);
}

/// Changes one aligned number, unless that breaks the structure.
template <typename Number>
static bool changeNumber(uint8_t *data, size_t size, fuzz::Dice &dice) {
  uint8_t *place = data + dice.below(size / sizeof(Number)) * sizeof(Number);
  Number old = 0;
  std::memcpy(&old, place, sizeof(old));
  // Most bytes are weights, which decide little.
  if (sizeof(Number) > 1 && (old > 0xFFFF || old < -0xFFFF) && !dice.oneIn(20))
    return false;
  auto value = static_cast<Number>(dice.oneIn(8) ? dice.below(210) : dice.integer(old));
  std::memcpy(place, &value, sizeof(value));
  if (isWellFormed(data, size))
    return true;
  std::memcpy(place, &old, sizeof(old));
  return false;
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls them by these names.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                                          unsigned seed) {
  fuzz::Dice dice(seed);
  if (dice.oneIn(20) || !isWellFormed(data, size))
    return LLVMFuzzerMutate(data, size, capacity);
  for (int tries = 0; tries < 64; ++tries)
    if (dice.oneIn(8) ? changeNumber<uint8_t>(data, size, dice)
                      : changeNumber<int32_t>(data, size, dice))
      break;
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz::checkImport({reinterpret_cast<const char *>(data), size},
                    [&](Builder &builder, const Bytes &file) {
                      // Sizes that are symbolic take other paths.
                      InputOverrides overrides;
                      if (size % 16 == 0 && file.data.find("x0") != std::string_view::npos)
                        overrides.ranges["x0.0"] = {1, 4};
                      importTFLite(builder, file, "", overrides, {});
                    });
  return 0;
}
// NOLINTEND(readability-identifier-naming)
