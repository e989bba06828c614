// The test that --self-check stores: inputs, and the outputs that every program must give for them.
#pragma once

#include "compiler/Builder/Interface/ImageOptions.h"
#include "compiler/Serialize/SelfCheck.h"
#include "host/Console/CommandLine.h"
#include "host/Tensor.h"

namespace modelc::host {

inline constexpr Option kSelfCheckOption = {
    .name = "--self-check", .help = "Store a test that a program must pass before it is used"};
inline constexpr Option kSelfCheckDataOption = {
    .name = "--self-check-data",
    .value = "FILE.npz",
    .help = "The same, with this file's inputs and expected outputs"};
inline constexpr Option kSelfCheckToleranceOption = {
    .name = "--self-check-tolerance",
    .value = "SHARE",
    .help = "The error that passes, as a share of each output's largest value"};

struct SelfCheckRequest {
  /// The file and its tensors, if one is given.
  std::string path;
  std::vector<Tensor> given;
  double tolerance = 0;
};

/// Nothing if none of the three options is given.
std::optional<SelfCheckRequest> parseSelfCheck(const Arguments &arguments);

/// Generates the inputs that are not given, and takes the outputs that are not from a run of the
/// bundle at `portablePath`. Refuses given outputs that this run contradicts. Looks for inputs that
/// leave no output blank, and says so if it finds none.
SelfCheck createSelfCheck(const SelfCheckRequest &request,
                          const std::map<std::string, ImageOptions> &images,
                          const std::string &portablePath);

} // namespace modelc::host
