// Finds faster tilings in two steps. First each candidate runs alone, against the compiler's own
// choice for its dispatch. Then the model with all the clear winners runs against the model with
// none, and they are kept only if that is a clear win too.
//
// All progress is in the folder's results, so an interrupted run and an exported one both go on by
// being started again.
#pragma once

#include "compiler/Driver/TunableModel.h"
#include "host/Files/Inputs.h"
#include "host/Tensor.h"
#include "host/Trials/TrialRunner.h"

namespace modelc::host {

struct TuneRequest {
  std::string modelPath;
  std::string outputPath;
  TrialFolder folder;
  std::map<std::string, int64_t> sizes;
  /// For the whole model. The others are generated.
  InputFiles inputs;
  size_t candidates = 0;
  double tolerance = 0;
};

void tuneHere(const TunableModel &model, const TuneRequest &request, TrialRunner &runner);

/// Takes the next step that the folder's results allow, and says what to do then.
void tuneElsewhere(const TunableModel &model, const TuneRequest &request);

} // namespace modelc::host
