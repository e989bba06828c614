#include "run/Loader.h"

#include "model/ProgramChoice.h"
#include "vulkan/Submitter.h"

#include <cstring>
#include <mutex>
#include <string_view>

namespace modelc::runtime {

namespace {

constexpr std::string_view kNote = "\n  note: ";

} // namespace

Status Loader::init(Device &target, Bundle &source, const modelc_model_options &given) {
  device.retain(target);
  bundle.retain(source);
  options = given;
  summary.reason = reason.data();
  MODELC_TRY(target.checkNotLost());
  uint32_t programCount = source.schedule().programs()->size();
  if (options.program_number > programCount)
    return fail(MODELC_INVALID_ARGUMENT, "program_number is %u, but %s has %u programs",
                options.program_number, source.name(), programCount);
  if (!(options.budget_seconds >= 0) || (options.budget_seconds != 0 && !target.isGuest()))
    return fail(MODELC_INVALID_ARGUMENT, "budget_seconds is only for guest mode, and not negative");
  summary.program_index = std::max(options.program_number, 1U) - 1;
  MODELC_TRY(caches.allocate(1));
  MODELC_TRY(caches[0].init(target, source, options));

  if (target.isGuest()) {
    MODELC_TRY(marker.initForLoading(target));
    return advance();
  }
  Submitter submitter;
  MODELC_TRY(submitter.init(target));
  for (;;) {
    MODELC_TRY(advance());
    if (stage == Stage::Ready)
      return MODELC_OK;
    MODELC_TRY(submitter.runOnce(commands));
  }
}

Status Loader::record(VkCommandBuffer target, modelc_vulkan_progress &progress) {
  if (stage == Stage::Failed)
    return checkReady();
  MODELC_TRY(device->checkNotLost());
  MODELC_TRY(marker.checkReached());
  // The first list is left from `init`.
  if (commands.size() == 0)
    MODELC_TRY(advance());
  progress = stage == Stage::Ready ? MODELC_VULKAN_DONE : MODELC_VULKAN_MORE;
  if (stage == Stage::Ready || (commands.size() == 0 && commands.check() == MODELC_OK))
    return MODELC_OK;
  marker.record(commands);
  if (Status status = commands.check(); status != MODELC_OK) {
    stage = Stage::Failed;
    return status;
  }
  commands.play(*device, target);
  commands.clear();
  progress = MODELC_VULKAN_WAIT;
  return MODELC_OK;
}

Status Loader::checkReady() const {
  if (stage == Stage::Failed)
    return fail(MODELC_INVALID_ARGUMENT, "%s has failed to load", bundle->name());
  if (stage != Stage::Ready)
    return fail(MODELC_NOT_READY,
                "%s is not loaded yet\n  note: call modelc_vulkan_model_record until it gives DONE",
                bundle->name());
  return MODELC_OK;
}

Status Loader::advance() {
  Deadline deadline(options.budget_seconds);
  for (;;) {
    commands.clear();
    Status status = advanceProgram(deadline);
    if (status == MODELC_OK)
      return MODELC_OK;
    if (status = giveUp(status); status != MODELC_OK) {
      stage = Stage::Failed;
      caches.clear();
      return status;
    }
  }
}

void Loader::noteSpilled(int64_t bytes) {
  std::scoped_lock lock(summaryMutex);
  summary.system_memory_bytes += bytes;
}

Status Loader::checkWorthTrying() const {
  MODELC_TRY(checkSpeed(*bundle, summary.program_index, device->physical()));
  if (caches[0].hasCrashed(summary.program_index))
    return fail(MODELC_DEVICE_ERROR,
                "it is skipped, because an earlier process crashed or was killed while the driver "
                "built it; to try it again, delete '%s'",
                caches[0].path());
  if (summary.program_index + 1 < caches[0].verdict())
    return fail(MODELC_CHECK_FAILED, "the cache says that it did on this driver before");
  return MODELC_OK;
}

void Loader::skipOtherFamilies() {
  size_t first = summary.program_index;
  while (yieldsToOwnFamily(*bundle, summary.program_index, device->physical()))
    ++summary.program_index;
  const char *previous = "";
  for (size_t index = first; index < summary.program_index; ++index) {
    const char *target = bundle->schedule().programs()->Get(index)->target()->c_str();
    if (std::strcmp(std::exchange(previous, target), target) != 0)
      for (const char *part : {"\ntarget '", target, "' is meant for other devices"})
        appendReason(part);
  }
}

Status Loader::startProgram() {
  if (options.program_number == 0)
    skipOtherFamilies();
  const schema::Program &program = *bundle->schedule().programs()->Get(summary.program_index);
  summary.target = program.target()->c_str();
  MODELC_TRY(checkRequirements(program, device->physical()));
  if (options.program_number == 0)
    MODELC_TRY(checkWorthTrying());
  MODELC_TRY(models.allocate(1));
  // Some drivers build on the first dispatch, so the note lasts through the self-check. But a guest
  // may end between any two frames, so it covers only what happens within one call.
  if (options.budget_seconds == 0)
    caches[0].noteLoading(summary.program_index);
  MODELC_TRY(models[0].init(*device, *bundle, summary.program_index));
  summary.input_bytes = model().inputBytes();
  summary.output_bytes = model().outputBytes();
  using enum schema::BufferKind;
  summary.weight_bytes = model().countBytes(Constant);
  summary.state_bytes = model().countBytes(State);
  summary.scratch_bytes =
      model().countBytes(Arena) + model().countBytes(Input) + model().countBytes(Output);
  summary.lent_scratch_bytes = model().lentScratchBytes();
  return MODELC_OK;
}

Status Loader::advanceProgram(const Deadline &deadline) {
  if (stage == Stage::Choice) {
    MODELC_TRY(startProgram());
    stage = Stage::Pipelines;
  }
  if (stage == Stage::Pipelines) {
    MODELC_TRY(models[0].buildPipelines(caches[0].handle(), options, deadline));
    if (!model().isBuilt())
      return MODELC_OK;
    if (device->isGuest())
      caches[0].noteLoaded(summary.program_index, caches[0].verdict());
    stage = Stage::Weights;
    MODELC_TRY(uploads.allocate(1));
    MODELC_TRY(uploads[0].init(models[0], options));
    if (deadline.hasPassed())
      return MODELC_OK;
  }
  if (stage == Stage::Weights) {
    bool hasRecorded = false;
    MODELC_TRY(uploads[0].advance(commands, options, deadline, hasRecorded));
    if (hasRecorded) {
      commands.hostBarrier();
      return commands.check();
    }
    if (!uploads[0].isDone())
      return MODELC_OK;
    uploads.clear();
    models[0].releasePackers();
    if (caches[0].verdict() == summary.program_index + 1)
      summary.self_check = MODELC_SELF_CHECK_REMEMBERED;
    if (summary.self_check != MODELC_SELF_CHECK_NONE || !bundle->schedule().self_check() ||
        options.skip_self_check) {
      finish();
      return MODELC_OK;
    }
    stage = Stage::SelfCheck;
    reportProgress(options, MODELC_LOAD_SELF_CHECK, 0, 1);
    MODELC_TRY(checks.allocate(1));
    MODELC_TRY(checks[0].init(model()));
  }
  if (stage == Stage::SelfCheck) {
    bool hasRecorded = false;
    double budget = options.budget_seconds == 0 ? kSubmissionSeconds : options.budget_seconds;
    MODELC_TRY(checks[0].advance(commands, std::min(budget, kSubmissionSeconds), hasRecorded));
    if (hasRecorded)
      return MODELC_OK;
    reportProgress(options, MODELC_LOAD_SELF_CHECK, 1, 1);
    summary.self_check = MODELC_SELF_CHECK_PASSED;
    finish();
  }
  return MODELC_OK;
}

void Loader::finish() {
  bool isFirstToPass = summary.self_check == MODELC_SELF_CHECK_PASSED && isVerdictSure &&
                       options.program_number == 0;
  caches[0].noteLoaded(summary.program_index,
                       isFirstToPass ? summary.program_index + 1 : caches[0].verdict());
  summary.system_memory_bytes = model().spilledBytes();
  checks.clear();
  caches.clear();
  marker.release();
  stage = Stage::Ready;
}

void Loader::appendReason(const char *text) {
  size_t length = std::strlen(reason.data());
  for (std::string_view rest = text; !rest.empty() && length + 1 < reason.size();) {
    if (length != 0 || rest[0] != '\n')
      reason[length++] = rest[0];
    rest.remove_prefix(std::strncmp(rest.data(), kNote.data(), kNote.size()) == 0 ? kNote.size()
                                                                                  : 1);
  }
}

Status Loader::giveUp(Status status) {
  if (status == MODELC_DEVICE_LOST ||
      (status == MODELC_INVALID_ARGUMENT && stage != Stage::SelfCheck))
    return status;
  if (status != MODELC_UNSUPPORTED) {
    for (const char *part :
         {"\ntarget '", summary.target,
          stage == Stage::SelfCheck ? "' failed the self-check: " : "' failed to load: "})
      appendReason(part);
  }
  appendReason(lastError());
  isVerdictSure &= status != MODELC_OUT_OF_MEMORY;
  checks.clear();
  uploads.clear();
  models.clear();
  summary.input_bytes = summary.output_bytes = nullptr;
  stage = Stage::Choice;
  if (options.program_number == 0 &&
      summary.program_index + 1 < bundle->schedule().programs()->size()) {
    ++summary.program_index;
    return MODELC_OK;
  }

  if (options.program_number == 0 && caches[0].pardonCrashes())
    appendReason("\nsince nothing else runs, the next load tries once more what was skipped");
  bool isDriversFault = status == MODELC_OUT_OF_MEMORY || status == MODELC_DEVICE_ERROR;
  fail(status, "%s cannot run on %s%s", bundle->name(), device->physical().info.name, kNote.data());
  for (const char *next = reason.data(); *next != '\0'; ++next)
    appendToError("%.*s", *next == '\n' ? static_cast<int>(kNote.size()) : 1,
                  *next == '\n' ? kNote.data() : next);
  if (status == MODELC_UNSUPPORTED)
    appendToError("%s", kPortableAdvice);
  return isDriversFault ? status : MODELC_UNSUPPORTED;
}

} // namespace modelc::runtime
