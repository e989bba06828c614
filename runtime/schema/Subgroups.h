// Which subgroup width each kernel of a program needs.

#ifndef MODELC_SCHEMA_SUBGROUPS_H
#define MODELC_SCHEMA_SUBGROUPS_H

#include "bundle_generated.h"

#include <cstdint>

namespace modelc::format {

/// The bitwise or of the widths that kernels name for themselves.
inline uint32_t ownSubgroupSizes(const schema::Program &program) {
  uint32_t sizes = 0;
  for (const schema::Kernel *kernel : *program.kernels())
    sizes |= kernel->subgroup_size();
  return sizes;
}

/// The width that every kernel needs, in a program whose kernels name none. Otherwise zero.
inline uint32_t sharedSubgroupSize(const schema::Program &program) {
  return ownSubgroupSizes(program) == 0 ? program.requirements()->subgroup_size() : 0;
}

/// Zero for any. `sharedSize` is `sharedSubgroupSize` of the kernel's program.
inline uint32_t subgroupSizeOf(const schema::Kernel &kernel, uint32_t sharedSize) {
  return kernel.subgroup_size() != 0 ? kernel.subgroup_size() : sharedSize;
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_SUBGROUPS_H
