// The whole compiler, from a model's file to a bundle's.
#pragma once

#include "compiler/Builder/Interface/InputShapes.h"
#include "compiler/Driver/TunableModel.h"
#include "compiler/Serialize/SelfCheck.h"
#include "compiler/Support/Precision.h"

#include <functional>

namespace modelc {

struct CompileOptions {
  /// A model's file, or the folder of a model that generates tokens. Empty with `entries`.
  std::string modelPath;
  /// The name and the file of each entry.
  std::vector<std::pair<std::string, std::string>> entries;
  /// For a folder: the most tokens, or zero for a default.
  int64_t context = 0;
  /// The weights of a Caffe prototxt, and the signature of a TFLite model. Either may be empty.
  std::string caffemodelPath, signature;
  /// With `emit`, empty means standard output.
  std::string outputPath;
  /// Best first.
  std::vector<std::string> targets = {"portable"};
  /// Compiles no other program for a family than its best.
  bool bestTierOnly = false;
  /// The most bytes of activations, or zero for any.
  int64_t memoryLimit = 0;
  InputOverrides inputs;
  /// The values that become the outputs. Empty for the model's own.
  std::vector<std::string> keep;
  /// How many of those are only watched, and so must leave the kernels as they would be without.
  unsigned taps = 0;
  /// "graph", "kernel", "schedule" or "spirv", to print that stage instead of writing a bundle.
  std::string emit;
  Precision precision;
  bool fuse = true;
  bool reuseBuffers = true;
  /// A row of the family's tile tables, such as "map:2", for every dispatch that can take it.
  std::string forcedTiling;
  std::vector<std::string> tuningPaths;
  /// Verifies the IR after every pass, not only at the end.
  bool verifyEach = false;
  /// Gives the profile of this machine's device, or throws a Refusal.
  std::function<std::string()> nativeProfile;
  /// Set for --self-check. It gets the path of a bundle that holds the portable program alone,
  /// which is added to `targets` if they lack it.
  std::function<SelfCheck(const std::string &)> createSelfCheck;
  /// Set for `modelc tune`. It gets the model for the first target, and no bundle is written.
  std::function<void(const TunableModel &)> tune;
  std::function<void(const std::string &)> note;
  /// Gets the share of the work that is done, and what comes next.
  std::function<void(double, std::string_view)> progress = [](double, std::string_view) {};
};

/// Throws a Refusal, whose text has one problem on each line that is not indented.
void compile(const CompileOptions &options);

} // namespace modelc
