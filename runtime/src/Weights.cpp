#include "Weights.h"

#include "Submitter.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

/// Writes the part of a constant buffer's contents that starts at byte `start` into `window`.
void assemble(const Bundle &bundle, const schema::Buffer &constant, uint64_t start,
              std::span<std::byte> window) {
  // Only gaps are zeroed, so most bytes are written once. This holds in any order of placements,
  // because nothing at or above `written` has been copied yet.
  uint64_t written = 0;
  auto zeroUpTo = [&](uint64_t end) {
    if (end > written)
      std::memset(window.data() + written, 0, end - written);
  };
  if (constant.placements()) {
    for (const schema::Placement *placement : *constant.placements()) {
      Bytes segment = bundle.segment(placement->segment());
      uint64_t begin = std::max(placement->offset(), start);
      uint64_t end =
          std::min<uint64_t>(placement->offset() + segment.size(), start + window.size());
      if (begin >= end)
        continue;
      zeroUpTo(begin - start);
      std::memcpy(window.data() + (begin - start), segment.data() + (begin - placement->offset()),
                  end - begin);
      written = std::max(written, end - start);
    }
  }
  zeroUpTo(window.size());
}

Status uploadMapped(Device &device, const Bundle &bundle, const schema::Buffer &constant,
                    Buffer &buffer) {
  MODELC_TRY(buffer.init(device, constant.size(), Access::HostWrites));
  assemble(bundle, constant, 0, {buffer.mapped(), static_cast<size_t>(buffer.size())});
  return MODELC_OK;
}

Status uploadStaged(Device &device, const Bundle &bundle, const schema::Buffer &constant,
                    Buffer &buffer) {
  MODELC_TRY(buffer.init(device, constant.size(), Access::DeviceOnly));
  Buffer staging;
  MODELC_TRY(staging.init(device, std::min(buffer.size(), kStagingBytes), Access::HostWrites));
  Submitter submitter;
  MODELC_TRY(submitter.init(device));
  for (uint64_t start = 0; start < buffer.size(); start += staging.size()) {
    size_t size = std::min(staging.size(), buffer.size() - start);
    assemble(bundle, constant, start, {staging.mapped(), size});
    // Every recording of the schedule opens with a barrier, which covers this copy.
    MODELC_TRY(submitter.runOnce([&](const Commands &commands) {
      commands.copy(staging.handle(), buffer.handle(), {0, start, size});
    }));
  }
  return MODELC_OK;
}

} // namespace

Status uploadWeights(Device &device, const Bundle &bundle, const schema::Program &program,
                     std::span<Buffer> buffers) {
  auto upload = device.usesStaging() ? uploadStaged : uploadMapped;
  for (uint32_t index = 0; index < buffers.size(); ++index)
    if (const schema::Buffer &buffer = *program.buffers()->Get(index);
        buffer.kind() == schema::BufferKind::Constant)
      MODELC_TRY(upload(device, bundle, buffer, buffers[index]));
  return MODELC_OK;
}

} // namespace modelc::runtime
