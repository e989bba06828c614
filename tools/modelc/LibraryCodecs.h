#pragma once

#include "host/Files/Codecs.h"

namespace modelc::host {

/// From zlib, libpng and libjpeg.
Codecs getLibraryCodecs();

} // namespace modelc::host
