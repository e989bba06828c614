#include "compiler/Weights/WeightStore.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/xxhash.h"

namespace modelc {

int64_t WeightStore::add(Bytes bytes) {
  // Hashing only the start leaves the pages of a large mapped weight untouched.
  constexpr size_t kHashedBytes = 4096;
  uint64_t hash =
      llvm::xxh3_64bits(llvm::StringRef(bytes.data.substr(0, kHashedBytes))) + bytes.data.size();
  std::scoped_lock lock(mutex);
  for (auto [candidate, end] = keysByHash.equal_range(hash); candidate != end; ++candidate) {
    bool isEqual = get(candidate->second) == bytes.data;
    evict(candidate->second);
    if (bytes.evict)
      bytes.evict();
    if (isEqual)
      return candidate->second;
  }
  auto key = static_cast<int64_t>(weights.size());
  weights.push_back(std::move(bytes));
  keysByHash.emplace(hash, key);
  return key;
}

std::string_view WeightStore::get(int64_t key) const {
  std::scoped_lock lock(mutex);
  return weights[key].data;
}

void WeightStore::evict(int64_t key) const {
  std::scoped_lock lock(mutex);
  if (weights[key].evict)
    weights[key].evict();
}

} // namespace modelc
