// --precision auto: finds the layers that must stay in fp32, by running candidates on this machine.
#pragma once

#include "compiler/Driver/Compile.h"
#include "host/Console/CommandLine.h"

namespace modelc::host {

inline constexpr Option kSamplesOption = {.name = "--samples",
                                          .value = "FILE.npz",
                                          .help = "Typical inputs, for --precision auto",
                                          .repeats = true};
inline constexpr Option kToleranceOption = {
    .name = "--tolerance",
    .value = "X",
    .help = "The error that --precision auto allows, as a share of the largest output (1e-2)"};

/// The layers that may be in fp16. Says which stay in fp32, and what error is left.
std::set<std::string> chooseHalfLayers(const CompileOptions &options, const Arguments &arguments);

} // namespace modelc::host
