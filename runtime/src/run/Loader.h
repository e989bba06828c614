#ifndef MODELC_RUNTIME_LOADER_H
#define MODELC_RUNTIME_LOADER_H

#include "model/Weights.h"
#include "run/SelfCheck.h"
#include "vulkan/Marker.h"
#include "vulkan/PipelineCache.h"

#include <array>

namespace modelc::runtime {

/// What `modelc_model` points to. It tries a bundle's programs in order, until one suits the
/// device, builds its pipelines and passes the self-check, and then holds that Model.
///
/// Loading stops whenever the device has work to do. In owned mode `init` submits that work. In
/// guest mode the app does, through `record`, and loading also stops when a call's budget is spent.
class Loader : public ProcessBound {
public:
  Status init(Device &target, Bundle &source, const modelc_model_options &given);
  Status record(VkCommandBuffer target, modelc_vulkan_progress &progress);

  [[nodiscard]] Status checkReady() const;
  [[nodiscard]] const Model &model() const { return models[0]; }
  [[nodiscard]] const modelc_model_info &info() const { return summary; }
  /// Changes `info().system_memory_bytes`. Any thread may call it.
  void noteSpilled(int64_t bytes);

private:
  enum class Stage : uint8_t { Choice, Pipelines, Weights, SelfCheck, Ready, Failed };

  /// Goes on until the model is ready, `commands` holds work that has to finish first, or the
  /// budget is spent.
  Status advance();
  Status advanceProgram(const Deadline &deadline);
  /// Fails if the cache or the device speaks against the current program.
  [[nodiscard]] Status checkWorthTrying() const;
  void skipOtherFamilies();
  Status startProgram();
  /// Notes why the current program failed, and moves to the next. Fails if there is none.
  Status giveUp(Status status);
  void appendReason(const char *text);
  void finish();

  // First, because they keep the device and the bundle alive for the members below.
  Ref<Device> device;
  Ref<Bundle> bundle;
  modelc_model_options options{};
  modelc_model_info summary{};
  Mutex summaryMutex;
  Stage stage = Stage::Choice;
  /// Whether each program so far would fail again, which one that ran out of memory may not.
  bool isVerdictSure = true;
  std::array<char, 2048> reason{};

  // Each of these arrays has one element or none.
  Array<Model> models;
  Array<PipelineCache> caches;
  Array<WeightUpload> uploads;
  Array<SelfCheck> checks;

  Marker marker;
  CommandList commands;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_LOADER_H
