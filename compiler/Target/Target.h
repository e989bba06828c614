#pragma once

#include "dialects/Base/Base.h"

namespace modelc {

/// Gives the profile of this machine's device, as `modelc devices --profile` prints it.
using NativeProfile = std::function<std::string()>;

/// `name` is a family, `native`, a profile's path, or FAMILY@ and one of the last two.
base::TargetAttr resolveTarget(mlir::MLIRContext *context, const std::string &name,
                               const NativeProfile &nativeProfile);

/// The file that `resolveTarget` reads for this name. Empty if it reads none.
std::string getProfilePath(const std::string &name);

/// Replaces each group by its families. `portable` then comes last, for any other device.
std::vector<std::string> expandGroups(const std::vector<std::string> &names);

/// What one name stands for.
struct Tiers {
  /// Best first. A program for one of them may well serve the next few too.
  std::vector<base::TargetAttr> targets;
  /// The target that tuning files name for them. Null unless the name is a family's.
  base::TargetAttr tunedAs;
};

/// A GPU family gives tiers down to one that needs no feature, unless `portable` is there to be
/// that. Without `roundsToHalves`, none needs arithmetic in fp16.
std::vector<Tiers> resolveTiers(mlir::MLIRContext *context, const std::vector<std::string> &names,
                                const NativeProfile &nativeProfile, bool roundsToHalves);

} // namespace modelc
