#include "host/Trials/TrialFolder.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/WholeFiles.h"

#include <cmath>
#include <cstring>
#include <fstream>
#include <iomanip>

namespace modelc::host {

namespace {

constexpr const char *kPlanFile = "plan.txt";
constexpr const char *kResultsFile = "results.txt";
/// A result that lacks this last word was cut short.
constexpr std::string_view kEndMark = " end";

std::string planHeading() { return concat("modelc-trials ", modelc_version()); }

bool parsePlanLine(const std::string &line, TrialPlan &plan) {
  std::istringstream words(line);
  std::string kind;
  std::string name;
  words >> kind >> std::quoted(name);
  if (kind == "size")
    return !(words >> plan.sizes[name]).fail();
  if (kind == "input")
    return !(words >> plan.inputs[name]).fail();
  Trial &trial = plan.trials.emplace_back(Trial{.id = name});
  return kind == "trial" &&
         words >> trial.bundle >> trial.program >> trial.wholeModel >> trial.tolerance;
}

} // namespace

bool TrialResult::clearlySaves(double share) const {
  // Two standard deviations of as many tosses of a coin.
  return failure.empty() && ratio() <= 1 - share && wins >= rounds / 2.0 + std::sqrt(rounds);
}

void TrialFolder::create() const {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    throw Refusal(concat(name(), ": cannot create the folder: ", error.message()));
}

std::vector<std::string> TrialFolder::listFiles() const {
  std::vector<std::string> files;
  std::error_code ignored;
  for (const auto &entry : std::filesystem::directory_iterator(path, ignored))
    if (std::string name = entry.path().filename().string();
        name == kPlanFile || name == kResultsFile ||
        (name.starts_with(kTrialFilePrefix) && (name.ends_with(".mcb") || name.ends_with(".npy"))))
      files.push_back(file(name));
  return files;
}

void TrialFolder::removeBundles() const {
  std::error_code ignored;
  for (const std::string &each : listFiles())
    if (each.ends_with(".mcb"))
      std::filesystem::remove(each, ignored);
}

void TrialFolder::remove() const {
  std::error_code ignored;
  for (const std::string &each : listFiles())
    std::filesystem::remove(each, ignored);
  std::filesystem::remove(path, ignored);
}

void TrialFolder::writePlan(const TrialPlan &plan) const {
  std::string text = planHeading() + "\n";
  for (const auto &[name, size] : plan.sizes)
    text += concat("size ", std::quoted(name), " ", size, "\n");
  for (const auto &[name, source] : plan.inputs)
    text += concat("input ", std::quoted(name), " ", source, "\n");
  for (const Trial &trial : plan.trials)
    text += concat("trial ", trial.id, " ", trial.bundle, " ", trial.program, " ", trial.wholeModel,
                   " ", trial.tolerance, "\n");
  writeFile(file(kPlanFile), {text});
}

TrialPlan TrialFolder::readPlan() const {
  std::string source = file(kPlanFile);
  if (std::error_code ignored; !std::filesystem::exists(source, ignored))
    throw Refusal(concat(source, ": cannot read the plan: there is no such file",
                         "\n  note: `modelc tune --export DIR` writes such a folder"));
  std::istringstream lines(readText(source));
  std::string line;
  if (!std::getline(lines, line) || line != planHeading())
    throw Refusal(concat(source, ": not a plan of modelc ", modelc_version()));
  TrialPlan plan;
  for (size_t number = 2; std::getline(lines, line); ++number)
    if (!line.empty() && !parsePlanLine(line, plan))
      throw Refusal(concat(source, ": line ", number, " is damaged"));
  return plan;
}

TrialResults TrialFolder::readResults() const {
  TrialResults results;
  std::map<std::string, int> starts;
  if (std::error_code ignored; !std::filesystem::exists(file(kResultsFile), ignored))
    return results;
  std::istringstream lines(readText(file(kResultsFile)));
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with(kEndMark))
      continue;
    std::istringstream words(line);
    std::string kind;
    std::string name;
    TrialResult result;
    words >> kind >> std::quoted(name);
    if (kind == "device")
      results.device = name;
    else if (kind == "started")
      ++starts[name];
    else if (kind == "refused")
      --starts[name];
    else if (words >> result.referenceSeconds >> result.candidateSeconds >> result.rounds >>
             result.wins >> std::quoted(result.failure))
      results.byId[name] = result;
  }
  for (const auto &[id, count] : starts)
    if (count > 1)
      results.byId.try_emplace(id, TrialResult{.failure = "was interrupted twice"});
  return results;
}

void TrialFolder::append(const std::string &line) const {
  // The break comes first, to end any line that an interruption left open.
  std::ofstream results(file(kResultsFile), std::ios::app | std::ios::binary);
  if (!(results << concat("\n", line, kEndMark) << std::flush))
    throw Refusal(concat(file(kResultsFile), ": cannot write the file: ", std::strerror(errno)));
}

void TrialFolder::recordDevice(const std::string &name) const {
  append(concat("device ", std::quoted(name)));
}

void TrialFolder::recordStart(const Trial &trial) const { append("started " + trial.id); }

void TrialFolder::recordRefusal(const Trial &trial) const { append("refused " + trial.id); }

void TrialFolder::recordResult(const Trial &trial, const TrialResult &result) const {
  append(concat("result ", trial.id, " ", result.referenceSeconds, " ", result.candidateSeconds,
                " ", result.rounds, " ", result.wins, " ",
                std::quoted(result.failure.substr(0, result.failure.find('\n')))));
}

} // namespace modelc::host
