#pragma once

#include "compiler/Support/Bytes.h"

#include <any>
#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace modelc {

/// The bytes that `graph.weight` ops name. They stay where the importer found them, because an MLIR
/// context would copy them and never let go. Threads may share a store.
class WeightStore {
public:
  /// Equal bytes get the same key, so equal recipes over them are stored once.
  int64_t add(Bytes bytes);
  template <typename Number>
  int64_t add(const std::vector<Number> &numbers) {
    const auto *bytes = reinterpret_cast<const char *>(numbers.data());
    return add(Bytes::own({bytes, numbers.size() * sizeof(Number)}));
  }
  std::string_view get(int64_t key) const;
  /// Says that a weight will not be read for a while, so a model larger than memory can stream.
  void evict(int64_t key) const;

  /// Gives what `compute` gave for this question before, since each target asks the same of the
  /// weights.
  template <typename Compute>
  auto remember(const std::string &question, const Compute &compute) const {
    std::unique_lock lock(mutex);
    Answer &answer = answers[question];
    lock.unlock();
    std::scoped_lock own(answer.mutex);
    if (!answer.value.has_value())
      answer.value = compute();
    return std::any_cast<decltype(compute())>(answer.value);
  }

private:
  struct Answer {
    std::mutex mutex;
    std::any value;
  };

  mutable std::recursive_mutex mutex;
  mutable std::map<std::string, Answer> answers;
  std::vector<Bytes> weights;
  std::unordered_multimap<uint64_t, int64_t> keysByHash;
};

} // namespace modelc
