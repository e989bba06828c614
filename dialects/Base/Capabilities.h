// What a device can do, and what its driver gets wrong.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace modelc {

/// An optional part of Vulkan. The numbers are those of the bundle's schema.
enum class Feature : uint8_t {
  Int64,
  BufferDeviceAddress,
  SubgroupBasic,
  SubgroupArithmetic,
  SubgroupBallot,
  SubgroupShuffle,
  Float64,
  Float16,
  Storage16,
  IntegerDotProduct,
  CooperativeMatrix,
  FloatControls,
  SubgroupSizeControl,
  Last = SubgroupSizeControl,
};

/// A way in which a driver differs from a GPU's, and that kernels must allow for.
enum class Quirk : uint8_t {
  /// A subgroup runs as one vector of a CPU, so kernels load whole vectors and may read past the
  /// end of a tensor.
  Simd,
  /// A thread's loops silently end after `kIterationLimit` iterations in all, as on lavapipe.
  LoopLimit,
  Last = LoopLimit,
};

/// How far past the last element of a tensor a SIMD kernel may read.
constexpr int64_t kMaxOverreadBytes = 64;
constexpr int64_t kIterationLimit = 65535;

/// As profiles and the IR spell them.
llvm::StringRef getName(Feature feature);
llvm::StringRef getName(Quirk quirk);

template <typename Enum>
std::optional<Enum> findByName(llvm::StringRef name) {
  for (int number = 0; number <= static_cast<int>(Enum::Last); ++number)
    if (getName(static_cast<Enum>(number)) == name)
      return static_cast<Enum>(number);
  return std::nullopt;
}

} // namespace modelc
