#include "Tuner.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"
#include "host/GeneratedInputs.h"
#include "host/Loading.h"

#include <algorithm>
#include <iostream>

namespace modelc::host {
namespace {

constexpr double kLeastDispatchSaving = 0.04;
constexpr double kLeastModelSaving = 0.01;
/// How many candidates are compiled at a time, where a budget may end the search.
constexpr size_t kBatchSize = 4;

/// Some candidates of one dispatch, which share a bundle.
struct Batch {
  const TunableDispatch *dispatch;
  std::vector<std::string> tilings;
  double promise;
};

class Tuner {
public:
  Tuner(const TunableModel &model, const TuneRequest &request)
      : model(model), request(request), folder(request.folder) {
    folder.create();
    settleInputs();
    dispatches = model.listDispatches(plan.sizes);
    for (TunableDispatch &dispatch : dispatches)
      dispatch.candidates.resize(std::min(dispatch.candidates.size(), request.candidates));
  }

  size_t countCandidates() const {
    size_t count = 0;
    for (const TunableDispatch &dispatch : dispatches)
      count += dispatch.candidates.size();
    return count;
  }

  /// The candidates that have no result. Costly dispatches and good ranks come first.
  std::vector<Batch> findBatches(size_t size) const {
    TrialResults results = folder.readResults();
    std::vector<Batch> batches;
    for (const TunableDispatch &dispatch : dispatches)
      for (size_t rank = 0, taken = 0; const std::string &tiling : dispatch.candidates) {
        ++rank;
        if (results.byId.contains(idOf(dispatch, tiling)))
          continue;
        if (taken++ % size == 0)
          batches.push_back({&dispatch, {}, dispatch.cost / static_cast<double>(rank)});
        batches.back().tilings.push_back(tiling);
      }
    std::ranges::stable_sort(batches, std::greater(), &Batch::promise);
    return batches;
  }

  /// These two replace the folder's plan and bundles.
  size_t planCandidates(std::span<const Batch> batches) {
    folder.removeBundles();
    std::multimap<double, Trial, std::greater<>> byPromise;
    for (const Batch &batch : batches) {
      std::string bundle = concat(kTrialFilePrefix, batch.dispatch->key, ".mcb");
      std::vector<uint32_t> programs =
          model.writeCandidates(*batch.dispatch, batch.tilings, folder.file(bundle));
      for (size_t index = 0; index < programs.size(); ++index) {
        Trial trial{idOf(*batch.dispatch, batch.tilings[index]), bundle, programs[index],
                    /*wholeModel=*/false, request.tolerance};
        if (trial.program == 0)
          folder.recordResult(trial, {.failure = "did not compile alone"});
        else
          byPromise.emplace(batch.promise / static_cast<double>(index + 1), trial);
      }
    }
    plan.trials.clear();
    for (const auto &[promise, trial] : byPromise)
      plan.trials.push_back(trial);
    folder.writePlan(plan);
    return plan.trials.size();
  }

  void planModel(const Tuning &winners) {
    folder.removeBundles();
    model.writeModel(std::vector<Tuning>{{}, winners}, folder.file(kModelBundle));
    plan.trials = {{idOf(winners), kModelBundle, 1, /*wholeModel=*/true, request.tolerance}};
    folder.writePlan(plan);
  }

  Tuning findWinners() const {
    TrialResults results = folder.readResults();
    Tuning winners{.device = results.device};
    forEachResult(results, [&](const auto &dispatch, const auto &tiling, const auto &result) {
      if (!result.clearlySaves(kLeastDispatchSaving))
        return;
      if (TunedTiling &best = winners.tilings[dispatch.key]; 1 / result.ratio() > best.speedup)
        best = {tiling, dispatch.node, 1 / result.ratio()};
    });
    return winners;
  }

  /// Whether the device has run any candidate.
  bool hasTimes() const {
    bool found = false;
    forEachResult(folder.readResults(), [&](const auto &, const auto &, const TrialResult &result) {
      found = found || result.failure.empty();
    });
    return found;
  }

  bool needsConfirming(const Tuning &winners) const {
    return !winners.tilings.empty() && !folder.readResults().byId.contains(idOf(winners));
  }

  void finish(Tuning winners) const {
    TrialResults results = folder.readResults();
    reportCandidates(results);
    if (!winners.tilings.empty())
      confirm(winners, results.byId.at(idOf(winners)));
    writeTuningFile(request.outputPath, winners);
    if (winners.tilings.empty())
      std::cout << "gain: none, so " << request.outputPath << " changes no tiling\n";
    else
      std::cout << "gain: " << formatFixed(winners.speedup, 2) << " times as fast, with the "
                << winners.tilings.size() << " tilings in " << request.outputPath << "\n";
  }

private:
  static inline const std::string kModelBundle = concat(kTrialFilePrefix, "model.mcb");

  /// Checks the given inputs and sizes against the model, and takes the sizes that they imply.
  void settleInputs() {
    model.writeModel(std::vector<Tuning>(1), folder.file(kModelBundle));
    modelc_bundle_options options{sizeof(options), request.modelPath.c_str()};
    Owned<modelc_bundle> bundle = openBundle(folder.file(kModelBundle), &options);
    const modelc_bundle_info &file = *modelc_bundle_get_info(bundle.get());
    modelHash = hashText({static_cast<const char *>(file.data), file.size});

    const modelc_entry_info &entry = *modelc_bundle_get_entry(bundle.get(), 0);
    std::vector<Tensor> given = request.inputs.getTensors(*bundle, entry), inputs = given;
    generateMissingInputs(*bundle, entry, request.modelPath, request.sizes, inputs, "--at");
    plan.sizes = request.sizes;
    for (size_t index = 0; const auto *info = modelc_bundle_get_input(bundle.get(), index);
         ++index) {
      const Tensor &input = *std::ranges::find(inputs, info->name, &Tensor::name);
      for (size_t axis = 0; axis < std::min<size_t>(info->rank, input.shape.size()); ++axis)
        if (info->symbols[axis])
          plan.sizes.emplace(info->symbols[axis], input.shape[axis]);
    }
    for (const Tensor &input : given) {
      plan.inputs[input.name] = concat(kTrialFilePrefix, plan.inputs.size(), ".npy");
      writeNpy(folder.file(plan.inputs[input.name]), input.view());
      modelHash += hashText({reinterpret_cast<const char *>(input.data.data()), input.data.size()});
    }
    for (const auto &[name, size] : plan.sizes)
      sizesText += concat(" ", name, "=", size);
  }

  std::string idOf(const TunableDispatch &dispatch, const std::string &tiling) const {
    return hashText(concat(dispatch.key, " ", dispatch.tiling, " ", tiling, sizesText));
  }

  std::string idOf(const Tuning &tuning) const {
    return hashText(modelHash + sizesText + hashTilings(tuning));
  }

  void forEachResult(const TrialResults &results,
                     const std::function<void(const TunableDispatch &, const std::string &,
                                              const TrialResult &)> &visit) const {
    for (const TunableDispatch &dispatch : dispatches)
      for (const std::string &tiling : dispatch.candidates)
        if (auto found = results.byId.find(idOf(dispatch, tiling)); found != results.byId.end())
          visit(dispatch, tiling, found->second);
  }

  void reportCandidates(const TrialResults &results) const {
    size_t timed = 0, failed = 0;
    forEachResult(results, [&](const auto &dispatch, const auto &tiling, const auto &result) {
      ++(result.failure.empty() ? timed : failed);
      if (!result.failure.empty())
        reportNote(concat("node '", dispatch.node, "' with <", tiling, "> ", result.failure));
    });
    std::cout << "device: " << results.device << "\ncandidates: " << countCandidates() << " for "
              << dispatches.size() << " distinct dispatches; " << timed << " timed, " << failed
              << " failed, " << countCandidates() - timed - failed << " beyond the budget\n";
  }

  static void confirm(Tuning &winners, const TrialResult &whole) {
    Table table("rll");
    table.add({"speed-up", "node", "tiling"});
    for (const auto &[key, tuned] : winners.tilings)
      table.add({formatFixed(tuned.speedup, 2), tuned.node, tuned.tiling});
    table.print(std::cout);
    if (whole.failure.empty())
      std::cout << "whole model: " << formatMilliseconds(whole.referenceSeconds) << " untuned, "
                << formatMilliseconds(whole.candidateSeconds) << " tuned, which was faster in "
                << whole.wins << " of " << whole.rounds << " rounds\n";
    else
      reportNote("the tuned model " + whole.failure);
    if (whole.clearlySaves(kLeastModelSaving))
      winners.speedup = 1 / whole.ratio();
    else
      winners.tilings.clear();
  }

  const TunableModel &model;
  const TuneRequest &request;
  const TrialFolder &folder;
  TrialPlan plan;
  std::vector<TunableDispatch> dispatches;
  /// What a result depends on, besides the tilings.
  std::string modelHash, sizesText;
};

} // namespace

void tuneHere(const TunableModel &model, const TuneRequest &request, TrialRunner &runner) {
  std::string earlierDevice = request.folder.readResults().device;
  if (earlierDevice != runner.device())
    request.folder.remove();
  else
    reportNote("resuming from " + request.folder.name());
  try {
    Tuner tuner(model, request);
    runner.claimFolder();
    std::vector<Batch> batches = tuner.findBatches(kBatchSize);
    for (const Batch &batch : batches)
      runner.expect(batch.tilings.size());
    for (size_t index = 0; index < batches.size() && runner.hasTime(); ++index) {
      tuner.planCandidates({&batches[index], 1});
      runner.runPlan();
    }
    Tuning winners = tuner.findWinners();
    if (tuner.needsConfirming(winners)) {
      tuner.planModel(winners);
      runner.runPlan();
    }
    runner.pause();
    tuner.finish(winners);
  } catch (...) {
    runner.pause();
    // The folder stays only if it holds something to resume from.
    if (request.folder.readResults().byId.empty())
      request.folder.remove();
    throw;
  }
  request.folder.remove();
}

void tuneElsewhere(const TunableModel &model, const TuneRequest &request) {
  Tuner tuner(model, request);
  std::string name = request.folder.name();
  auto sayNext = [&](const std::string &written) {
    std::cout << "wrote " << written << " to " << name << "\nnext: copy that folder to the device, "
              << "and run `modelc-run trials " << name << "` there\n";
  };
  if (!tuner.hasTimes())
    if (size_t count = tuner.planCandidates(tuner.findBatches(SIZE_MAX)))
      return sayNext(concat(count, " candidates"));
  Tuning winners = tuner.findWinners();
  if (tuner.needsConfirming(winners)) {
    tuner.planModel(winners);
    return sayNext(concat("the whole model with ", winners.tilings.size(), " faster tilings"));
  }
  tuner.finish(winners);
  request.folder.removeBundles();
}

} // namespace modelc::host
