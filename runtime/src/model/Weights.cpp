#include "model/Weights.h"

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

} // namespace

Status WeightUpload::init(Model &owner, const modelc_model_options &options) {
  model = &owner;
  buffer = 0;
  offset = doneBytes = totalBytes = 0;
  Device &device = owner.device();
  const auto &buffers = *owner.program().buffers();
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index]->kind() != schema::BufferKind::Constant)
      continue;
    MODELC_TRY(owner.constantBuffer(index).init(device, buffers[index]->size(),
                                                device.usesStaging() ? Access::DeviceOnly
                                                                     : Access::HostWrites));
    totalBytes += buffers[index]->size();
  }
  reportProgress(options, MODELC_LOAD_WEIGHTS, 0, totalBytes);
  if (device.usesStaging() && totalBytes != 0)
    return staging.init(device, std::min(totalBytes, kStagingBytes), Access::Staging);
  return MODELC_OK;
}

bool WeightUpload::advance(CommandList &commands, const modelc_model_options &options) {
  const auto &buffers = *model->program().buffers();
  uint64_t staged = 0;
  for (; buffer < buffers.size(); ++buffer, offset = 0) {
    Buffer &constant = model->constantBuffer(buffer);
    while (offset < constant.size()) {
      auto size = static_cast<size_t>(std::min(constant.size() - offset, kStagingBytes - staged));
      if (size == 0)
        return true;
      assemble(model->bundle(), *buffers[buffer], offset,
               {constant.mapped() ? constant.mapped() + offset : staging.mapped() + staged, size});
      if (!constant.mapped()) {
        commands.copy(staging.handle(), constant.handle(), {staged, offset, size});
        staged += size;
      }
      offset += size;
      doneBytes += size;
      reportProgress(options, MODELC_LOAD_WEIGHTS, doneBytes, totalBytes);
    }
  }
  if (staged == 0)
    staging.release();
  return staged != 0;
}

} // namespace modelc::runtime
