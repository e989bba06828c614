#include "host/Trials/TrialRunner.h"

#include "host/ChildProcess.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Loading.h"

#include <algorithm>

namespace modelc::host {

namespace {

/// A whole model loads longer and runs more rounds than one dispatch.
constexpr unsigned kModelTimeoutFactor = 20;

} // namespace

TrialRunner::TrialRunner(TrialFolder folder, const Arguments &arguments)
    : folder(std::move(folder)), program(arguments.program),
      selector(arguments.value(kDeviceOption.name).value_or("")),
      budget(countOf(arguments, kBudgetOption, 300)),
      timeout(countOf(arguments, kTimeoutOption, 60)) {
  Owned<modelc_device> opened = openDevice(selector);
  noteIfSoftware(*modelc_device_get_info(opened.get()));
  deviceName = modelc_device_get_info(opened.get())->name;
}

void TrialRunner::claimFolder() const {
  TrialResults results = folder.readResults();
  if (results.device.empty())
    folder.recordDevice(deviceName);
  else if (results.device != deviceName)
    throw Refusal(concat(folder.name(), " holds times from ", results.device, ", not from ",
                         deviceName, "\n  note: delete its results.txt to start again"));
}

void TrialRunner::runPlan() {
  TrialPlan plan = folder.readPlan();
  TrialResults results = folder.readResults();
  std::erase_if(plan.trials, [&](const Trial &trial) { return results.byId.contains(trial.id); });
  expected = std::max(expected, done + plan.trials.size());

  for (const Trial &trial : plan.trials) {
    if (!trial.wholeModel && !hasTime())
      return;
    double share = static_cast<double>(done) / static_cast<double>(expected);
    if (trial.wholeModel)
      bar.show(1, "timing the whole model");
    else
      bar.show(std::max(share, running.seconds() / budget),
               concat(done, "/", expected, " candidates, ", formatFixed(running.seconds(), 0), "/",
                      budget, " s"));
    run(trial);
    ++done;
  }
}

void TrialRunner::run(const Trial &trial) {
  folder.recordStart(trial);
  std::vector<std::string> words = {program, "trials", concat(kOneTrialOption.name, "=", trial.id)};
  if (!selector.empty())
    words.push_back(concat(kDeviceOption.name, "=", selector));
  words.insert(words.end(), {"--", folder.name()});
  ChildExit exit = runChild(words, timeout * (trial.wholeModel ? kModelTimeoutFactor : 1));
  if (exit.accident.empty() && exit.status == kExitSuccess)
    return;
  if (exit.accident.empty() && exit.status == kExitRefused) {
    folder.recordRefusal(trial);
    throw Refusal(concat("cannot run the trials in ", folder.name()));
  }
  folder.recordResult(trial,
                      {.failure = exit.accident.empty() ? concat("ended with status ", exit.status)
                                                        : exit.accident});
}

} // namespace modelc::host
