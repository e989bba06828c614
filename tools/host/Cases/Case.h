// A folder that `modelc verify --export` wrote:
//
//   model.mcb                      the bundle
//   nodes.mcb                      the same, with inner values as further outputs
//   inputs.npz, expected.npz       a run, and the reference's values
//   inputs.2.npz, expected.2.npz   for a model with state, the next run, and so on
//   case.json                      the tolerance

#ifndef MODELC_HOST_CASE_H
#define MODELC_HOST_CASE_H

#include "host/Console/Json.h"

#include <filesystem>

namespace modelc::host {

/// The cases in `folder` and below it, by name. A case with missing files is listed too.
std::vector<std::filesystem::path> findCases(const std::filesystem::path &folder);

/// Checks and times a case in this process, on the device that --device chooses. Its entry in the
/// report goes to `resultPath` after each stage, so that a crash keeps what came before.
void runCase(const std::filesystem::path &folder, const Arguments &arguments,
             const std::string &resultPath);

} // namespace modelc::host

#endif // MODELC_HOST_CASE_H
