#include "ProgramChoice.h"

#include "Features.h"

namespace modelc::runtime {

namespace {

static_assert(1U << static_cast<unsigned>(schema::Feature::MAX) == MODELC_FEATURE_SUBGROUP_SHUFFLE,
              "add the new feature to modelc.h and PhysicalDevice.cpp");

/// With `explain`, adds a note to the current error for each unmet requirement.
bool canRun(const schema::Program &program, const modelc_device_info &device, bool explain) {
  const schema::Requirements &needs = *program.requirements();
  const char *target = program.target()->c_str();
  bool isMet = true;
  for (schema::Feature feature : *needs.features()) {
    if (format::hasFeature(device.features, feature))
      continue;
    isMet = false;
    if (explain)
      appendToError("\n  note: target '%s' needs %s, which the device lacks", target,
                    format::featureName(feature));
  }
  auto compare = [&](const char *what, uint64_t needed, uint64_t offered, bool isExact = false) {
    if (needed == 0 || (isExact ? offered == needed : offered >= needed))
      return;
    isMet = false;
    if (explain)
      appendToError("\n  note: target '%s' needs %" PRIu64 " %s, but the device has %" PRIu64,
                    target, needed, what, offered);
  };
  compare("lanes in a subgroup", needs.subgroup_size(), device.subgroup_size, /*isExact=*/true);
  compare("threads in a workgroup", needs.workgroup_size(), device.max_workgroup_size);
  compare("bytes of shared memory", needs.shared_memory_bytes(), device.shared_memory_bytes);
  compare("storage buffers in a kernel", needs.storage_buffers(), device.storage_buffers);
  compare("bytes in a binding", needs.binding_bytes(), device.binding_bytes);
  return isMet;
}

} // namespace

Status chooseProgram(const Bundle &bundle, const modelc_device_info &device, uint32_t &index) {
  const auto &programs = *bundle.schedule().programs();
  for (index = 0; index < programs.size(); ++index)
    if (canRun(*programs[index], device, /*explain=*/false))
      return MODELC_OK;

  fail(MODELC_UNSUPPORTED, "%s cannot run on %s", bundle.name(), device.name);
  for (const schema::Program *program : programs)
    canRun(*program, device, /*explain=*/true);
  appendToError(
      "\n  note: compile with --target portable, or with --target native on this machine");
  return MODELC_UNSUPPORTED;
}

} // namespace modelc::runtime
