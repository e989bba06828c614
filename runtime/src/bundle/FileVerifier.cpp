#include "bundle/FileVerifier.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

Status failAsDamaged(const char *name, const char *cause) {
  return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is damaged: %s", name, cause);
}

Status verifyPadding(const char *name, Bytes file, uint64_t begin, uint64_t end) {
  for (uint64_t offset = begin; offset < end; ++offset)
    if (file[offset] != std::byte{0})
      return fail(MODELC_INVALID_BUNDLE,
                  "%s: the bundle is damaged: the padding at byte %" PRIu64 " is not zero", name,
                  offset);
  return MODELC_OK;
}

Status verifyVersion(const char *name, const format::Header &header) {
  if (header.version >= format::kOldestVersion && header.version <= format::kVersion)
    return MODELC_OK;
  fail(MODELC_INVALID_BUNDLE,
       "%s: the bundle has format version %u, but this runtime reads version %u to version %u",
       name, header.version, format::kOldestVersion, format::kVersion);
  if (header.headerChecksum != format::checksumOf(header))
    appendToError("\n  note: the header's checksum does not match, so the bundle may be damaged");
  else
    appendToError("\n  note: update the runtime, or compile the model with modelc " MODELC_VERSION);
  return MODELC_INVALID_BUNDLE;
}

} // namespace

Status readHeader(const char *name, Bytes file, format::Header &header) {
  if (file.empty())
    return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is empty", name);
  if (std::memcmp(file.data(), format::kMagic.data(),
                  std::min(file.size(), format::kMagic.size())) != 0)
    return fail(MODELC_INVALID_BUNDLE,
                "%s: not a modelc bundle, or a damaged one: the magic number is wrong\n"
                "  note: `modelc compile` makes a bundle from a model",
                name);
  if (file.size() < sizeof(header))
    return fail(MODELC_INVALID_BUNDLE,
                "%s: the bundle is truncated: it has %zu bytes, and the header alone takes %zu",
                name, file.size(), sizeof(header));

  std::memcpy(&header, file.data(), sizeof(header));
  MODELC_TRY(verifyVersion(name, header));
  if (header.headerChecksum != format::checksumOf(header))
    return failAsDamaged(name, "the header's checksum does not match");
  if (file.size() != header.fileSize)
    return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is %s: it has %zu bytes instead of %" PRIu64,
                name, file.size() < header.fileSize ? "truncated" : "damaged", file.size(),
                header.fileSize);
  if (header.flatbufferSize >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      format::dataOffset(header.flatbufferSize) > file.size())
    return failAsDamaged(name, "the schedule does not fit in the file");
  return MODELC_OK;
}

Status verifyFlatBuffer(const char *name, const format::Header &header, Bytes flatbuffer) {
  if (header.flatbufferChecksum != format::checksumOf(flatbuffer.data(), flatbuffer.size()))
    return failAsDamaged(name, "the checksum of the schedule and kernels does not match");
  if (!isWellFormed(flatbuffer))
    return failAsDamaged(name, "the schedule is not a well-formed FlatBuffer");
  return MODELC_OK;
}

Status verifySegments(const char *name, Bytes file, const format::Header &header,
                      const schema::Bundle &bundle) {
  uint64_t start = format::dataOffset(header.flatbufferSize);
  MODELC_TRY(verifyPadding(name, file, sizeof(header) + header.flatbufferSize, start));

  uint64_t room = file.size() - start;
  uint64_t end = 0;
  for (uint32_t index = 0; index < bundle.segments()->size(); ++index) {
    const schema::DataSegment &segment = *bundle.segments()->Get(index);
    auto refuse = [&](const char *cause) {
      return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is damaged: weight segment %u %s", name,
                  index, cause);
    };
    if (segment.offset() > room || segment.size() > room - segment.offset())
      return refuse("lies outside the file");
    if (segment.offset() < end || segment.offset() % format::kSegmentAlignment != 0)
      return refuse("is out of order or misaligned");
    MODELC_TRY(verifyPadding(name, file, start + end, start + segment.offset()));
    if (segment.checksum() !=
        format::checksumOf(file.data() + start + segment.offset(), segment.size()))
      return refuse("does not match its checksum");
    end = segment.offset() + segment.size();
  }
  if (end != room)
    return failAsDamaged(name, "bytes follow the last weight segment");
  return MODELC_OK;
}

} // namespace modelc::runtime
