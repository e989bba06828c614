#include "dialects/Base/Capabilities.h"

#include "runtime/schema/Features.h"

namespace modelc {

static_assert(static_cast<int>(Feature::Last) == static_cast<int>(schema::Feature::MAX));

llvm::StringRef getName(Feature feature) {
  return format::featureName(static_cast<schema::Feature>(feature));
}

llvm::StringRef getName(Quirk quirk) { return quirk == Quirk::Simd ? "simd" : "loop_limit"; }

} // namespace modelc
