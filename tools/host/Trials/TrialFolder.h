// The folder through which `modelc tune` has candidates timed, here or on another machine. A trial
// compares one program of a bundle with that bundle's first program, the reference.
//
//   plan.txt      the trials, the most promising first
//   results.txt   a line for each trial that has started or ended; it only grows
//   *.mcb, *.npy  what the plan names
//
// Both sides must be one release of modelc. Failures throw a Refusal that names the file.

#ifndef MODELC_HOST_TRIALFOLDER_H
#define MODELC_HOST_TRIALFOLDER_H

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace modelc::host {

struct Trial {
  /// One word. Equal ids mean equal work, in any plan.
  std::string id;
  std::string bundle;
  uint32_t program = 0;
  /// Times whole runs on the plan's inputs, not just the kernels of one dispatch.
  bool wholeModel = false;
  /// The largest error of a float, over the reference's largest value.
  double tolerance = 0;
};

struct TrialPlan {
  std::map<std::string, int64_t> sizes;
  /// The file of each input that is not generated.
  std::map<std::string, std::string> inputs;
  std::vector<Trial> trials;
};

struct TrialResult {
  /// Why there is no time. Empty if the candidate ran and was right.
  std::string failure;
  /// Medians over rounds in which each ran once.
  double referenceSeconds = 0;
  double candidateSeconds = 0;
  uint32_t rounds = 0;
  /// The rounds in which the candidate was faster.
  uint32_t wins = 0;

  [[nodiscard]] double ratio() const { return candidateSeconds / referenceSeconds; }
  /// Whether it saves `share` of the time, and has won more rounds than chance would give it.
  [[nodiscard]] bool clearlySaves(double share) const;
};

struct TrialResults {
  /// Empty before the first trial.
  std::string device;
  std::map<std::string, TrialResult> byId;
};

class TrialFolder {
public:
  explicit TrialFolder(std::filesystem::path path) : path(std::move(path)) {}

  [[nodiscard]] std::string name() const { return path.string(); }
  [[nodiscard]] std::string file(const std::string &name) const { return (path / name).string(); }

  void create() const;
  /// Those that exist, of the files that trials write.
  [[nodiscard]] std::vector<std::string> listFiles() const;
  /// These two remove only the files that trials use.
  void removeBundles() const;
  void remove() const;

  void writePlan(const TrialPlan &plan) const;
  [[nodiscard]] TrialPlan readPlan() const;

  /// A trial that has started twice and never ended counts as failed: it may have taken the whole
  /// machine down.
  [[nodiscard]] TrialResults readResults() const;
  void recordDevice(const std::string &name) const;
  void recordStart(const Trial &trial) const;
  /// Takes back a start: the trial could not run, through no fault of the candidate.
  void recordRefusal(const Trial &trial) const;
  void recordResult(const Trial &trial, const TrialResult &result) const;

private:
  void append(const std::string &line) const;

  std::filesystem::path path;
};

/// How the names of a folder's bundles and inputs start.
inline constexpr std::string_view kTrialFilePrefix = "trial-";

} // namespace modelc::host

#endif // MODELC_HOST_TRIALFOLDER_H
