#ifndef MODELC_RUNTIME_BUNDLE_H
#define MODELC_RUNTIME_BUNDLE_H

#include "Entries.h"
#include "support/Memory.h"
#include "support/Platform.h"

namespace modelc::runtime {

using Steps = flatbuffers::Vector<flatbuffers::Offset<schema::Step>>;

/// Continues the current error message with the names of the inputs, outputs or states.
void noteNames(const char *kind, std::span<const modelc_tensor_info> infos);

struct Entry : format::Entry {
  modelc_entry_info info;
  std::span<const modelc_tensor_info> inputInfos, outputInfos;
};

/// A verified bundle. It knows nothing of devices.
class Bundle : public RefCounted {
public:
  Status initFromFile(const char *path, const char *displayName);
  Status initFromDescriptor(int descriptor, uint64_t offset, uint64_t size,
                            const char *displayName);
  Status initFromMemory(Bytes file, const char *displayName);

  /// What messages call it.
  [[nodiscard]] const char *name() const { return nameText.data(); }
  [[nodiscard]] const schema::Bundle &schedule() const { return *root; }
  [[nodiscard]] Bytes segment(uint32_t index) const;
  /// Lets the system take back the pages of a part that has been copied, if the file is mapped.
  void evict(Bytes part) const { mapping.evict(part); }

  [[nodiscard]] const modelc_bundle_info &info() const { return summary; }
  /// With the alternatives, which callers do not see.
  [[nodiscard]] std::span<const Entry> entries() const { return entryList; }
  /// A null name means the first.
  Status findEntry(const char *wanted, const Entry *&entry) const;
  /// These two are of all entries.
  [[nodiscard]] std::span<const modelc_tensor_info> inputs() const {
    return {tensors.data(), root->inputs()->size()};
  }
  [[nodiscard]] std::span<const modelc_tensor_info> outputs() const {
    return {tensors.data() + root->inputs()->size(), root->outputs()->size()};
  }
  [[nodiscard]] std::span<const modelc_tensor_info> states() const {
    return {tensors.end() - summary.state_count, summary.state_count};
  }
  [[nodiscard]] std::span<const modelc_symbol_info> symbols() const { return symbolInfos; }
  /// Differs between any two bundles.
  [[nodiscard]] uint64_t fingerprint() const { return headerChecksum; }

  // Checks of a caller's tensors. `kind` is "input", "output" or "state".

  Status find(const char *kind, std::span<const modelc_tensor_info> infos, const char *wanted,
              uint32_t &index) const;
  /// The type, the rank and the constant axes.
  Status checkFixedParts(const char *kind, const modelc_tensor &tensor,
                         const modelc_tensor_info &expected) const;
  Status checkRange(const char *kind, const char *tensor, uint32_t symbol, int64_t size) const;
  Status failOnShape(const char *kind, const modelc_tensor &tensor,
                     const modelc_tensor_info &expected) const;

private:
  Status describeSymbols();
  Status describeTensors();
  Status describeEntries();

  MappedFile mapping;
  Array<char> nameText;
  /// A copy. It is aligned, and a run cannot be hurt by someone overwriting the mapped file.
  Array<std::byte> flatbuffer;
  const schema::Bundle *root = nullptr;
  Bytes dataSection;
  uint64_t headerChecksum = 0;

  modelc_bundle_info summary{};
  Array<modelc_symbol_info> symbolInfos;
  /// Inputs, outputs, then states. They point into the two arrays below.
  Array<modelc_tensor_info> tensors;
  Array<int64_t> axisSizes;
  Array<const char *> axisSymbols;
  Array<const modelc_tensor_info *> tensorAddresses;
  Array<Entry> entryList;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_BUNDLE_H
