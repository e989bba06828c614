#pragma once

#include "bundle_generated.h"

namespace modelc {

/// The FlatBuffer, in which equal kernels of all programs are one vector. Its size does not depend
/// on the values of the checksums.
flatbuffers::DetachedBuffer packTables(const schema::BundleT &bundle);

} // namespace modelc
