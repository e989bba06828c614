#ifndef MODELC_RUNTIME_BUNDLE_H
#define MODELC_RUNTIME_BUNDLE_H

#include "Memory.h"
#include "Platform.h"
#include "bundle_generated.h"

namespace modelc::runtime {

/// A verified bundle. It knows nothing of devices.
class Bundle : public RefCounted {
public:
  Status initFromFile(const char *path, const char *displayName);
  Status initFromMemory(Bytes file, const char *displayName);

  /// What messages call it.
  [[nodiscard]] const char *name() const { return nameText.data(); }
  [[nodiscard]] const schema::Bundle &schedule() const { return *root; }
  [[nodiscard]] Bytes segment(uint32_t index) const;

  [[nodiscard]] const modelc_bundle_info &info() const { return summary; }
  [[nodiscard]] std::span<const modelc_tensor_info> inputs() const {
    return {tensors.data(), summary.input_count};
  }
  [[nodiscard]] std::span<const modelc_tensor_info> outputs() const {
    return {tensors.data() + summary.input_count, summary.output_count};
  }
  [[nodiscard]] std::span<const modelc_symbol_info> symbols() const { return symbolInfos; }

private:
  Status describeSymbols();
  Status describeTensors();

  MappedFile mapping;
  Array<char> nameText;
  /// A copy. It is aligned, and a run cannot be hurt by someone overwriting the mapped file.
  Array<std::byte> flatbuffer;
  const schema::Bundle *root = nullptr;
  Bytes dataSection;

  modelc_bundle_info summary{};
  Array<modelc_symbol_info> symbolInfos;
  /// The inputs, then the outputs. They point into the two arrays below.
  Array<modelc_tensor_info> tensors;
  Array<int64_t> axisSizes;
  Array<const char *> axisSymbols;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_BUNDLE_H
