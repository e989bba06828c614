// Checks that a file holds the bytes that the compiler wrote. Each byte is covered by a checksum
// or must be zero. `name` is what messages call the bundle.

#ifndef MODELC_RUNTIME_FILEVERIFIER_H
#define MODELC_RUNTIME_FILEVERIFIER_H

#include "FileFormat.h"
#include "bundle_generated.h"
#include "support/Platform.h"

namespace modelc::runtime {

/// Afterwards the FlatBuffer and the start of the data section are known to lie inside the file.
Status readHeader(const char *name, Bytes file, format::Header &header);

/// Whether all offsets of the FlatBuffer stay inside it, and all required fields are there.
bool isWellFormed(Bytes flatbuffer);
/// Checks the checksum and the structure. `flatbuffer` must be aligned to 8 bytes.
Status verifyFlatBuffer(const char *name, const format::Header &header, Bytes flatbuffer);

/// Checks everything after the FlatBuffer.
Status verifySegments(const char *name, Bytes file, const format::Header &header,
                      const schema::Bundle &bundle);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FILEVERIFIER_H
