// An input is a prototxt, a zero byte and a caffemodel.
#include "compiler/Import/Caffe/Importer.h"
#include "test/fuzz/Dice.h"
#include "test/fuzz/ImportHarness.h"

#include "llvm/ADT/StringExtras.h"

using namespace modelc;

using Lines = std::vector<std::string>;

static Lines getLines(const uint8_t *data, size_t size) {
  Lines lines;
  llvm::StringRef text = llvm::toStringRef(llvm::ArrayRef(data, size)).split('\0').first;
  for (llvm::StringRef line : llvm::split(text, '\n'))
    lines.push_back(line.str());
  return lines;
}

/// Writes the lines and the input's own caffemodel, unless they do not fit.
static size_t store(const Lines &lines, const uint8_t *data, size_t size, uint8_t *out,
                    size_t capacity) {
  std::string whole = llvm::join(lines, "\n") + '\0' +
                      llvm::toStringRef(llvm::ArrayRef(data, size)).split('\0').second.str();
  if (whole.size() > capacity)
    return out == data ? size : 0;
  std::ranges::copy(whole, out);
  return whole.size();
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls them by these names.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                                          unsigned seed) {
  fuzz::Dice dice(seed);
  Lines lines = getLines(data, size);
  auto line = lines.begin() + dice.below(lines.size());
  size_t colon = line->find(':');
  if (dice.oneIn(8) || colon == std::string::npos)
    return LLVMFuzzerMutate(data, size, capacity);
  if (dice.oneIn(6))
    lines.erase(line);
  else if (dice.oneIn(6))
    lines.insert(line, std::string(*line));
  else if (line->find('"') == std::string::npos)
    *line = line->substr(0, colon + 1) +
            (dice.oneIn(8) ? std::to_string(dice.real()) : std::to_string(dice.integer(1)));
  return store(lines, data, size, data, capacity);
}

/// Takes a field, or a whole kind of layer, from the other input.
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                            size_t otherSize, uint8_t *out, size_t capacity,
                                            unsigned seed) {
  fuzz::Dice dice(seed);
  Lines lines = getLines(data, size), others = getLines(other, otherSize);
  auto startsLayers = [](const std::string &line) { return line.starts_with("layer"); };
  if (dice.oneIn(2)) {
    lines.erase(llvm::find_if(lines, startsLayers), lines.end());
    lines.insert(lines.end(), llvm::find_if(others, startsLayers), others.end());
  } else {
    lines.insert(lines.begin() + dice.below(lines.size()), dice.pick(others));
  }
  return store(lines, data, size, out, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz::checkImport(
      {reinterpret_cast<const char *>(data), size}, [](Builder &builder, const Bytes &file) {
        auto [text, weights] = llvm::StringRef(file.data).split('\0');
        importCaffe(builder, Bytes::own(text.str()), Bytes::own(weights.str()), {}, {});
      });
  return 0;
}
// NOLINTEND(readability-identifier-naming)
