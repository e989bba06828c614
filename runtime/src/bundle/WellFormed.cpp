// Not in FileVerifier.cpp, whose compiler flags would make the generated verifier larger.

#include "bundle/FileVerifier.h"

namespace modelc::runtime {

bool isWellFormed(Bytes flatbuffer) {
  flatbuffers::Verifier::Options options;
  // Deep enough that the limit on nested control flow, with its better message, comes first.
  options.max_depth = 256;
  // No table is smaller than 4 bytes, so only tables that are shared many times can exceed this.
  options.max_tables = flatbuffer.size();
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(flatbuffer.data()),
                                 flatbuffer.size(), options);
  return schema::VerifyBundleBuffer(verifier);
}

} // namespace modelc::runtime
