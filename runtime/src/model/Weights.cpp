#include "model/Weights.h"

#include "FileFormat.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

constexpr uint64_t kRecordBytes = 16;
/// What a load with a budget copies between two looks at the clock.
constexpr uint64_t kPieceBytes = 256 << 10;

/// The file's pages are let go at once, so that a load never holds the weights twice.
void copyOut(const Bundle &bundle, Bytes part, std::byte *target) {
  std::memcpy(target, part.data(), part.size());
  bundle.evict(part);
}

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
      if (begin >= end || placement->packing())
        continue;
      zeroUpTo(begin - start);
      copyOut(bundle, segment.subspan(begin - placement->offset(), end - begin),
              window.data() + (begin - start));
      written = std::max(written, end - start);
    }
  }
  zeroUpTo(window.size());
}

/// Moves `offset` past the bytes that kernels write, and gives where the next such bytes start.
uint64_t skipPacked(const schema::Buffer &constant, uint64_t &offset) {
  if (!constant.placements())
    return constant.size();
  for (const schema::Placement *placement : *constant.placements()) {
    if (!placement->packing())
      continue;
    if (placement->offset() > offset)
      return placement->offset();
    offset = std::max(offset, placement->offset() + placement->packed_size());
  }
  return constant.size();
}

} // namespace

Status WeightUpload::init(Model &owner, const modelc_model_options &options) {
  model = &owner;
  Device &device = owner.device();
  const auto &buffers = *owner.program().buffers();
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index]->kind() != schema::BufferKind::Constant)
      continue;
    MODELC_TRY(owner.constantBuffer(index).init(device, buffers[index]->size(),
                                                device.usesStaging() ? Access::DeviceOnly
                                                                     : Access::HostWrites,
                                                MODELC_VULKAN_PURPOSE_WEIGHTS));
    totalBytes += buffers[index]->size();
  }
  reportProgress(options, MODELC_LOAD_WEIGHTS, 0, totalBytes);
  size_t stepCount = 0;
  uint64_t staged = device.usesStaging() ? totalBytes : 0;
  forEachPackingStep(owner.program(), [&](uint32_t, const auto &, const schema::PackingStep &step) {
    ++stepCount;
    staged += alignForBinding(step.source_size());
  });
  if (staged != 0)
    MODELC_TRY(staging.init(device, std::min(staged, format::kStagingBytes), Access::Staging,
                            MODELC_VULKAN_PURPOSE_LOADING));
  MODELC_TRY(steps.allocate(stepCount));
  return stepCount != 0 ? preparePacking() : MODELC_OK;
}

Status WeightUpload::preparePacking() {
  Device &device = model->device();
  Step *next = steps.begin();
  forEachPackingStep(model->program(),
                     [&](uint32_t index, const auto &placement, const auto &step) {
                       *next++ = {index, &placement, &step};
                     });
  if (device.usesStaging())
    MODELC_TRY(nearSources.init(device, staging.size(), Access::DeviceOnly,
                                MODELC_VULKAN_PURPOSE_LOADING));
  MODELC_TRY(record.init(device, kRecordBytes, Access::Staging, MODELC_VULKAN_PURPOSE_LOADING));
  std::memset(record.mapped(), 0, kRecordBytes);
  return descriptors.init(device, steps.size(), 2 * steps.size());
}

Status WeightUpload::advance(CommandList &commands, const modelc_model_options &options,
                             const Deadline &deadline, bool &hasRecorded) {
  uint64_t staged = copy(commands, options, deadline);
  if (size_t end = nextStep; staged == 0 && isCopied() && nextStep < steps.size()) {
    staged = stageSources(end, deadline);
    MODELC_TRY(pack(commands, end, staged));
    reportProgress(options, MODELC_LOAD_WEIGHTS, doneBytes, totalBytes);
  }
  hasRecorded = staged != 0;
  return MODELC_OK;
}

uint64_t WeightUpload::copy(CommandList &commands, const modelc_model_options &options,
                            const Deadline &deadline) {
  const auto &buffers = *model->program().buffers();
  const uint64_t piece = options.budget_seconds == 0 ? format::kStagingBytes : kPieceBytes;
  const uint64_t doneBefore = doneBytes;
  uint64_t staged = 0;
  for (; buffer < buffers.size(); ++buffer, offset = 0) {
    Buffer &constant = model->constantBuffer(buffer);
    while (offset < constant.size()) {
      uint64_t end = skipPacked(*buffers[buffer], offset);
      if (staged == format::kStagingBytes || (doneBytes != doneBefore && deadline.hasPassed()))
        return staged;
      auto size =
          static_cast<size_t>(std::min({end - offset, format::kStagingBytes - staged, piece}));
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
  return staged;
}

uint64_t WeightUpload::stageSources(size_t &end, const Deadline &deadline) {
  uint64_t staged = 0;
  for (; end < steps.size(); ++end) {
    const auto &[index, placement, step] = steps[end];
    if (staged + step->source_size() > staging.size() || (staged != 0 && deadline.hasPassed()))
      break;
    Bytes source = model->bundle().segment(placement->segment()).subspan(step->source_offset());
    copyOut(model->bundle(), source.first(std::min<uint64_t>(source.size(), step->source_size())),
            staging.mapped() + staged);
    staged += alignForBinding(step->source_size());
  }
  return std::min(staged, staging.size());
}

Status WeightUpload::pack(CommandList &commands, size_t end, uint64_t staged) {
  VkBuffer sources = nearSources.handle() ? nearSources.handle() : staging.handle();
  commands.barrier();
  if (nearSources.handle())
    commands.copy(staging.handle(), sources, {0, 0, staged});
  commands.barrier();
  for (uint64_t start = 0; nextStep < end; ++nextStep) {
    const auto &[index, placement, step] = steps[nextStep];
    const Pipeline &packer = model->packer(step->kernel());
    VkDescriptorSet set = VK_NULL_HANDLE;
    MODELC_TRY(descriptors.allocate(packer, set));
    descriptors.write(set, 0, {record.handle(), 0, kRecordBytes});
    descriptors.write(set, 1, {sources, start, step->source_size()});
    descriptors.write(
        set, 2,
        {model->constant(index).buffer, placement->offset() + step->offset(), step->size()});
    commands.dispatch(packer, set, 0, step->workgroups());
    start += alignForBinding(step->source_size());
    // The steps of one placement may bind ranges that overlap.
    if (nextStep + 1 < steps.size() && steps[nextStep + 1].placement == placement)
      commands.waveBarrier();
    else
      doneBytes += placement->packed_size();
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
