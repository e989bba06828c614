#pragma once

#include "compiler/Support/Bytes.h"

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace modelc {

/// The bytes that `graph.weight` ops name. They stay where the importer found them, because an MLIR
/// context would copy them and never let go.
class WeightStore {
public:
  /// Equal bytes get the same key, so equal recipes over them are stored once.
  int64_t add(Bytes bytes);
  template <typename Number>
  int64_t add(const std::vector<Number> &numbers) {
    const auto *bytes = reinterpret_cast<const char *>(numbers.data());
    return add(Bytes::own({bytes, numbers.size() * sizeof(Number)}));
  }
  std::string_view get(int64_t key) const { return weights[key].data; }
  /// Says that a weight will not be read for a while, so a model larger than memory can stream.
  void evict(int64_t key) const;

private:
  std::vector<Bytes> weights;
  std::unordered_multimap<uint64_t, int64_t> keysByHash;
};

} // namespace modelc
