// The names of device features, as messages and device profiles spell them.

#ifndef MODELC_SCHEMA_FEATURES_H
#define MODELC_SCHEMA_FEATURES_H

#include "bundle_generated.h"

#include <cstdint>

namespace modelc::format {

inline const char *featureName(schema::Feature feature) {
  switch (feature) {
  case schema::Feature::Int64:
    return "int64";
  case schema::Feature::BufferDeviceAddress:
    return "buffer_device_address";
  case schema::Feature::SubgroupBasic:
    return "subgroup_basic";
  case schema::Feature::SubgroupArithmetic:
    return "subgroup_arithmetic";
  case schema::Feature::SubgroupBallot:
    return "subgroup_ballot";
  case schema::Feature::SubgroupShuffle:
    return "subgroup_shuffle";
  case schema::Feature::Float64:
    return "float64";
  case schema::Feature::Float16:
    return "float16";
  case schema::Feature::Storage16:
    return "storage16";
  case schema::Feature::IntegerDotProduct:
    return "integer_dot_product";
  case schema::Feature::CooperativeMatrix:
    return "cooperative_matrix";
  case schema::Feature::FloatControls:
    return "float_controls";
  case schema::Feature::SubgroupSizeControl:
    return "subgroup_size_control";
  }
  return "a feature that is newer than this runtime";
}

/// Tests a mask of MODELC_FEATURE_* bits, which are in the schema's order.
constexpr bool hasFeature(uint64_t mask, schema::Feature feature) {
  return feature <= schema::Feature::MAX && ((mask >> static_cast<unsigned>(feature)) & 1) != 0;
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_FEATURES_H
