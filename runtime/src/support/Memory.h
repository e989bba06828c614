// Host memory for a library without exceptions. The standard containers abort when they cannot
// allocate; these return a status. A class with work that can fail has a constructor that cannot
// fail, an `init` that returns a status, and a destructor that copes with a failed `init`.

#ifndef MODELC_RUNTIME_MEMORY_H
#define MODELC_RUNTIME_MEMORY_H

#include "support/Error.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

namespace modelc::runtime {

/// A base for owners of resources, which others point to.
class Pinned {
public:
  Pinned() = default;
  Pinned(const Pinned &) = delete;
  Pinned &operator=(const Pinned &) = delete;
};

/// Every host allocation of the runtime.
template <typename T>
Status allocateObjects(size_t count, T *&objects) {
  objects = static_cast<T *>(std::calloc(count == 0 ? 1 : count, sizeof(T)));
  if (!objects) {
    fail(MODELC_OUT_OF_MEMORY, "out of host memory");
    return MODELC_OUT_OF_MEMORY;
  }
  std::uninitialized_value_construct_n(objects, count);
  return MODELC_OK;
}

template <typename T>
void freeObjects(size_t count, T *objects) {
  std::destroy_n(objects, count);
  std::free(static_cast<void *>(objects));
}

/// Elements that never move.
template <typename T>
class Array : Pinned {
public:
  ~Array() { freeObjects(count, elements); }

  /// Replaces the contents with value-initialised elements.
  Status allocate(size_t newCount) {
    clear();
    MODELC_TRY(allocateObjects(newCount, elements));
    count = newCount;
    return MODELC_OK;
  }

  /// Makes room for at least `newCount` elements, and keeps their values. Only this moves them.
  Status grow(size_t newCount) {
    if (newCount <= count)
      return MODELC_OK;
    T *larger = nullptr;
    MODELC_TRY(allocateObjects(newCount, larger));
    std::copy_n(elements, count, larger);
    freeObjects(std::exchange(count, newCount), std::exchange(elements, larger));
    return MODELC_OK;
  }

  void clear() { freeObjects(std::exchange(count, 0), std::exchange(elements, nullptr)); }

  [[nodiscard]] size_t size() const { return count; }
  T *data() { return elements; }
  [[nodiscard]] const T *data() const { return elements; }
  T *begin() { return elements; }
  T *end() { return elements + count; }
  [[nodiscard]] const T *begin() const { return elements; }
  [[nodiscard]] const T *end() const { return elements + count; }
  T &operator[](size_t index) { return elements[index]; }
  const T &operator[](size_t index) const { return elements[index]; }

private:
  T *elements = nullptr;
  size_t count = 0;
};

/// A base for the objects behind the C API's handles.
class RefCounted : Pinned {
  template <typename T>
  friend class Ref;
  std::atomic<size_t> references = 1;
};

/// Holds one reference to a RefCounted object.
template <typename T>
class Ref : Pinned {
public:
  ~Ref() { release(object); }

  /// These two expect an empty Ref.
  Status create() { return allocateObjects(1, object); }
  void retain(T &shared) {
    shared.references.fetch_add(1, std::memory_order_relaxed);
    object = &shared;
  }

  void reset() { release(detach()); }
  void swap(Ref &other) { std::swap(object, other.object); }
  /// Passes the reference to the caller, who ends it with `release`.
  T *detach() { return std::exchange(object, nullptr); }
  static void release(T *shared) {
    if (shared && shared->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
      freeObjects(1, shared);
  }

  explicit operator bool() const { return object != nullptr; }
  T &operator*() const { return *object; }
  T *operator->() const { return object; }

private:
  T *object = nullptr;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_MEMORY_H
