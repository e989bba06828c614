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

} // namespace modelc
