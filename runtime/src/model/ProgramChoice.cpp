#include "model/ProgramChoice.h"

#include "Families.h"
#include "Features.h"
#include "ImageSlots.h"
#include "Subgroups.h"
#include "bundle/Tensors.h"
#include "vulkan/Quirks.h"

#include <algorithm>
#include <bit>

namespace modelc::runtime {

namespace {

static_assert(1U << static_cast<unsigned>(schema::Feature::MAX) ==
                  MODELC_FEATURE_SUBGROUP_SIZE_CONTROL,
              "add the new feature to modelc.h and FeatureChain.cpp");

bool needsInt8(const schema::MatrixShape *shape) {
  return shape->operand_type() == schema::ElementType::Int8;
}

bool hasShape(const modelc_device_info &device, const schema::MatrixShape &shape) {
  if (needsInt8(&shape) && !(device.features & MODELC_FEATURE_INT8))
    return false;
  return std::ranges::any_of(
      std::span(device.matrix_shapes, device.matrix_shape_count),
      [&](const modelc_matrix_shape &offered) {
        return offered.m == shape.m() && offered.n == shape.n() && offered.k == shape.k() &&
               offered.operand_type == static_cast<modelc_type>(shape.operand_type()) &&
               offered.result_type == static_cast<modelc_type>(shape.result_type());
      });
}

/// Those that this runtime knows.
uint64_t featuresOf(const schema::Program &program) {
  uint64_t features = 0;
  for (schema::Feature feature : *program.requirements()->features())
    if (feature <= schema::Feature::MAX)
      features |= uint64_t{1} << static_cast<unsigned>(feature);
  if (const auto *shapes = program.requirements()->matrices();
      shapes && std::any_of(shapes->begin(), shapes->end(), needsInt8))
    features |= MODELC_FEATURE_INT8;
  return features;
}

/// Among the kernels that name this subgroup width.
uint32_t largestWorkgroup(const schema::Program &program, uint32_t lanes) {
  uint32_t threads = 0;
  for (const schema::Kernel *kernel : *program.kernels())
    if (kernel->subgroup_size() == lanes)
      threads = std::max(threads, kernel->workgroup_size());
  return threads;
}

/// With `explain`, adds a note to the current error for each unmet requirement.
bool canRun(const schema::Program &program, const PhysicalDevice &physical, bool explain) {
  const modelc_device_info &device = physical.info;
  const schema::Requirements &needs = *program.requirements();
  const char *target = program.target()->c_str();
  bool isMet = true;
  auto need = [&](schema::Feature feature) {
    if (format::hasFeature(device.features, feature))
      return;
    isMet = false;
    if (explain)
      appendToError("\n  note: target '%s' needs %s, which %s", target,
                    format::featureName(feature),
                    format::hasFeature(physical.faultyFeatures, feature)
                        ? "is not safe on this driver, as `modelc devices` explains"
                        : "the device lacks");
  };
  for (schema::Feature feature : *needs.features()) {
    need(feature);
    // Vulkan allows matrices only in full subgroups.
    if (feature == schema::Feature::CooperativeMatrix)
      need(schema::Feature::SubgroupSizeControl);
  }
  auto compare = [&](const char *what, uint64_t needed, uint64_t offered, bool isExact = false) {
    if (needed == 0 || (isExact ? offered == needed : offered >= needed))
      return;
    isMet = false;
    if (explain)
      appendToError("\n  note: target '%s' needs %" PRIu64 " %s, but the device has %" PRIu64,
                    target, needed, what, offered);
  };
  auto needWidth = [&](uint32_t lanes, uint64_t threads) {
    compare("lanes in a subgroup", lanes,
            std::min(std::max(std::bit_floor(lanes), device.min_subgroup_size),
                     device.max_subgroup_size),
            /*isExact=*/true);
    if (physical.has(MODELC_FEATURE_SUBGROUP_SIZE_CONTROL))
      compare("subgroups in a workgroup", (threads + lanes - 1) / lanes, physical.maxSubgroups);
  };
  if (uint32_t lanes = format::sharedSubgroupSize(program))
    needWidth(lanes, needs.workgroup_size());
  for (uint32_t rest = format::ownSubgroupSizes(program); rest != 0; rest &= rest - 1) {
    uint32_t lanes = 1U << std::countr_zero(rest);
    needWidth(lanes, largestWorkgroup(program, lanes));
  }
  compare("threads in a workgroup", needs.workgroup_size(), device.max_workgroup_size);
  compare("bytes of shared memory", needs.shared_memory_bytes(), device.shared_memory_bytes);
  compare("storage buffers in a kernel", needs.storage_buffers(), device.storage_buffers);
  compare("bytes in a binding", needs.binding_bytes(), device.binding_bytes);
  compare("texels in a buffer", needs.buffer_texels(),
          physical.properties.limits.maxTexelBufferElements);
  if (needs.long_loops() && limitsLoops(physical)) {
    isMet = false;
    if (explain)
      appendToError("\n  note: target '%s' needs loops of more than 65535 iterations, which this "
                    "driver cuts short; the targets 'portable' and 'native' do without them",
                    target);
  }
  if (!needs.matrices())
    return isMet;
  for (const schema::MatrixShape *shape : *needs.matrices()) {
    if (hasShape(device, *shape))
      continue;
    isMet = false;
    if (explain)
      appendToError("\n  note: target '%s' needs %ux%ux%u matrices of %s with %s sums, which the "
                    "device lacks",
                    target, shape->m(), shape->n(), shape->k(),
                    describeType(static_cast<modelc_type>(shape->operand_type())).name,
                    describeType(static_cast<modelc_type>(shape->result_type())).name);
  }
  return isMet;
}

bool isForeign(const schema::Program &program, const PhysicalDevice &device) {
  return program.for_family() &&
         std::string_view(program.target()->c_str()) !=
             format::findFamily(device.info.vendor_id, device.info.name,
                                device.info.kind == MODELC_DEVICE_KIND_SOFTWARE);
}

} // namespace

bool yieldsToOwnFamily(const Bundle &bundle, size_t program, const PhysicalDevice &device) {
  const auto &programs = *bundle.schedule().programs();
  if (!isForeign(*programs[program], device))
    return false;
  for (size_t later = program + 1; later < programs.size(); ++later)
    if (!isForeign(*programs[later], device) && canRun(*programs[later], device, /*explain=*/false))
      return true;
  return false;
}

Status checkRequirements(const schema::Program &program, const PhysicalDevice &device) {
  if (canRun(program, device, /*explain=*/false))
    return MODELC_OK;
  fail(MODELC_UNSUPPORTED, "%s", "");
  canRun(program, device, /*explain=*/true);
  return MODELC_UNSUPPORTED;
}

Status checkSpeed(const Bundle &bundle, size_t program, const PhysicalDevice &device) {
  const auto &programs = *bundle.schedule().programs();
  uint64_t slow = featuresOf(*programs[program]) & device.info.slow_features;
  for (size_t later = program + 1; slow != 0 && later < programs.size(); ++later)
    if (!(featuresOf(*programs[later]) & device.info.slow_features) &&
        (isForeign(*programs[program], device) || !isForeign(*programs[later], device)) &&
        canRun(*programs[later], device, /*explain=*/false))
      return fail(MODELC_UNSUPPORTED,
                  "\n  note: target '%s' needs %s, which the device does not accelerate",
                  programs[program]->target()->c_str(),
                  format::featureName(static_cast<schema::Feature>(std::countr_zero(slow))));
  return MODELC_OK;
}

Status findNeededFeatures(const Bundle &bundle, const PhysicalDevice &device, uint64_t &features) {
  features = 0;
  size_t index = 0;
  for (const schema::Program *program : *bundle.schedule().programs()) {
    if (yieldsToOwnFamily(bundle, index++, device) || !canRun(*program, device, /*explain=*/false))
      continue;
    features |= featuresOf(*program) | MODELC_FEATURE_FLOAT_CONTROLS;
    if (program->requirements()->subgroup_size() != 0 ||
        (features & MODELC_FEATURE_COOPERATIVE_MATRIX))
      features |= MODELC_FEATURE_SUBGROUP_SIZE_CONTROL;
    for (const schema::Kernel *kernel : *program->kernels())
      if (kernel->images() & format::kOutputImages)
        features |= MODELC_FEATURE_IMAGE_WRITES;
  }
  if (features != 0) {
    features &= device.info.features;
    return MODELC_OK;
  }
  fail(MODELC_UNSUPPORTED, "%s cannot run on %s", bundle.name(), device.info.name);
  for (const schema::Program *program : *bundle.schedule().programs())
    canRun(*program, device, /*explain=*/true);
  appendToError("%s", kPortableAdvice);
  return MODELC_UNSUPPORTED;
}

} // namespace modelc::runtime
