// The reference and the candidate take turns in one process, so that a change of clock speed or of
// the machine's load hits both alike.

#include "host/Trials/Trial.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/Npy.h"
#include "host/GeneratedInputs.h"
#include "host/Loading.h"
#include "host/Timing.h"
#include "host/Tolerance.h"

#include <random>

namespace modelc::host {

namespace {

constexpr Budget kDispatchRounds = {9, 0.1};
constexpr Budget kModelRounds = {15, 2};
constexpr size_t kMostRounds = 400;
/// A candidate that has lost this many rounds more than it has won is given up.
constexpr size_t kHopelessLead = 4;

class Contestant {
public:
  Contestant(modelc_device &device, modelc_bundle &bundle, uint32_t program)
      : outputCount(modelc_bundle_get_info(&bundle)->output_count) {
    modelc_model_options options{.struct_size = sizeof(options), .program_number = program + 1};
    modelc_model *loaded = nullptr;
    check(modelc_model_create(&device, &bundle, &options, &loaded));
    Owned<modelc_model> model(loaded);
    modelc_session *opened = nullptr;
    check(modelc_session_create(loaded, nullptr, &opened));
    session.reset(opened);
  }

  std::span<const modelc_tensor> run(std::span<const modelc_tensor> inputs) {
    // A growing state would fill up.
    check(modelc_session_reset_state(session.get()));
    const modelc_tensor *outputs = nullptr;
    check(modelc_session_run(session.get(), inputs.data(), inputs.size(), &outputs));
    return {outputs, outputCount};
  }

  double time(std::span<const modelc_tensor> inputs, bool wholeRun) {
    if (wholeRun)
      return measure({1, 0}, [&] { run(inputs); }).front();
    double seconds = 0;
    auto add = [](const modelc_dispatch_info *info, void *sum) {
      *static_cast<double *>(sum) += info->seconds;
    };
    check(modelc_session_profile(session.get(), inputs.data(), inputs.size(), add, &seconds));
    return seconds;
  }

private:
  Owned<modelc_session> session;
  size_t outputCount;
};

/// Generated integers are all ones, which would hide an element read from the wrong place.
void varyIntegers(std::vector<Tensor> &inputs) {
  std::minstd_rand random;
  for (Tensor &input : inputs)
    if (!isFloat(input.type))
      for (size_t at = 0; at < input.data.size(); at += modelc_type_size(input.type))
        input.data[at] = std::byte{random() % 3 != 0};
}

std::vector<Tensor> makeInputs(const TrialFolder &folder, const TrialPlan &plan, const Trial &trial,
                               const modelc_bundle &bundle) {
  std::vector<Tensor> inputs;
  if (trial.wholeModel)
    for (const auto &[name, file] : plan.inputs)
      inputs.emplace_back(readNpy(folder.file(file))).name = name;
  const modelc_entry_info &entry = *modelc_bundle_get_entry(&bundle, 0);
  matchInputs(inputs, entry, trial.bundle);
  std::map<std::string, int64_t> sizes;
  for (size_t index = 0; const auto *symbol = modelc_bundle_get_symbol(&bundle, index); ++index)
    if (auto size = plan.sizes.find(symbol->name); size != plan.sizes.end())
      sizes.insert(*size);
  generateMissingInputs(bundle, entry, trial.bundle, sizes, inputs);
  if (!trial.wholeModel)
    varyIntegers(inputs);
  return inputs;
}

TrialResult race(Contestant &reference, Contestant &candidate,
                 std::span<const modelc_tensor> inputs, bool wholeModel) {
  Budget budget = wholeModel ? kModelRounds : kDispatchRounds;
  std::vector<double> references;
  std::vector<double> candidates;
  TrialResult result;
  for (Stopwatch total; result.rounds < budget.runs || total.seconds() < budget.seconds;) {
    bool candidateFirst = result.rounds % 2 == 1;
    if (candidateFirst)
      candidates.push_back(candidate.time(inputs, wholeModel));
    references.push_back(reference.time(inputs, wholeModel));
    if (!candidateFirst)
      candidates.push_back(candidate.time(inputs, wholeModel));
    result.wins += candidates.back() < references.back();
    if (++result.rounds == kMostRounds || result.rounds >= 2 * size_t{result.wins} + kHopelessLead)
      break;
  }
  result.referenceSeconds = percentile(references, 50);
  result.candidateSeconds = percentile(candidates, 50);
  return result;
}

} // namespace

TrialResult runTrial(const TrialFolder &folder, const TrialPlan &plan, const Trial &trial,
                     const std::string &selector) {
  Owned<modelc_bundle> bundle = openBundle(folder.file(trial.bundle));
  Owned<modelc_device> device = openDevice(selector);
  Contestant reference(*device, *bundle, 0);
  std::vector<Tensor> tensors = makeInputs(folder, plan, trial, *bundle);
  std::vector<modelc_tensor> inputs = viewsOf(tensors);

  std::span<const modelc_tensor> expected;
  try {
    expected = reference.run(inputs);
  } catch (const Refusal &refusal) {
    if (!trial.wholeModel)
      return {.failure = concat("cannot run on generated inputs: ", refusal.what())};
    throw Refusal(concat(refusal.what(), "\n  note: give `modelc tune` inputs that suit the model, "
                                         "with --input"));
  }
  try {
    Contestant candidate(*device, *bundle, trial.program);
    std::span<const modelc_tensor> actual = candidate.run(inputs);
    // Integers must be equal: with inputs of 0 and 1, a wrong result may be off by just one.
    for (size_t index = 0; index < actual.size(); ++index)
      if (!isClose(actual[index], expected[index],
                   isFloat(actual[index].type) ? trial.tolerance : 0))
        return {.failure = "gave a different result"};
    return race(reference, candidate, inputs, trial.wholeModel);
  } catch (const Refusal &refusal) {
    return {.failure = concat("failed: ", refusal.what())};
  }
}

} // namespace modelc::host
