#include "host/Commands/Commands.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Loading.h"
#include "host/Trials/Trial.h"
#include "host/Trials/TrialRunner.h"

#include <algorithm>
#include <iostream>

namespace modelc::host {

namespace {

int trials(const Arguments &arguments) {
  TrialFolder folder(arguments.operand);
  TrialPlan plan = folder.readPlan();
  if (std::optional<std::string> id = arguments.value(kOneTrialOption.name)) {
    auto trial = std::ranges::find(plan.trials, *id, &Trial::id);
    if (trial == plan.trials.end())
      throw Refusal(concat(folder.name(), " has no trial '", *id, "'"));
    std::string selector = arguments.value(kDeviceOption.name).value_or("");
    folder.recordResult(*trial, runTrial(folder, plan, *trial, selector));
    return kExitSuccess;
  }

  TrialRunner runner(folder, arguments);
  runner.claimFolder();
  runner.runPlan();
  runner.pause();
  TrialResults results = folder.readResults();
  auto done = std::ranges::count_if(
      plan.trials, [&](const Trial &trial) { return results.byId.contains(trial.id); });
  std::cout << "timed " << done << " of " << plan.trials.size() << " candidates on "
            << runner.device() << "\nnext: copy " << folder.file("results.txt")
            << " back, and run the same `modelc tune` command again\n";
  return kExitSuccess;
}

} // namespace

Command trialsCommand() {
  return {.name = "trials",
          .operand = "DIR",
          .summary = "Time the candidates that `modelc tune --export` wrote",
          .options = {kBudgetOption, kTimeoutOption, kDeviceOption, kOneTrialOption},
          .examples = {"trials --budget 120"},
          .run = trials};
}

} // namespace modelc::host
