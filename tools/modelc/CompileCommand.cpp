#include "CompileCommand.h"

#include "AutoPrecision.h"
#include "SelfCheckData.h"
#include "compiler/Driver/Compile.h"
#include "host/Console/ProgressBar.h"
#include "host/DeviceProfile.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <cstdlib>

namespace modelc::host {
namespace {

bool parseExtent(llvm::StringRef text, int64_t &extent) {
  return !text.getAsInteger(10, extent) && extent >= 0 && extent <= INT32_MAX;
}

InputValue readValue(const std::string &path) {
  Tensor tensor = readNpy(path);
  std::optional<ElementType> type = parseElementType(modelc_type_name(tensor.type));
  if (!type)
    throw Refusal(path + ": the compiler does not know its element type");
  std::string bytes(reinterpret_cast<const char *>(tensor.data.data()), tensor.data.size());
  return {*type, tensor.shape, Bytes::own(std::move(bytes))};
}

std::pair<std::string, ImageOptions> parseImage(llvm::StringRef flag) {
  // A name may hold '=', and a format cannot.
  size_t split = flag.take_front(flag.find(',', flag.find('='))).rfind('=');
  if (split == llvm::StringRef::npos || split == 0)
    throw UsageError("--image takes NAME=FORMAT[,KEY=VALUE]..., not '" + flag.str() + "'");
  try {
    return {flag.take_front(split).str(), parseImageOptions(flag.drop_front(split + 1).str())};
  } catch (const modelc::Refusal &refusal) {
    throw UsageError("--image " + flag.str() + ": " + refusal.what());
  }
}

InputOverrides parseOverrides(const Arguments &arguments) {
  InputOverrides overrides;
  for (const std::string &flag : arguments.values("--dim")) {
    // A name may hold '=', and a range cannot.
    auto [name, text] = llvm::StringRef(flag).rsplit('=');
    auto [low, high] = text.contains("..") ? text.split("..") : std::pair(text, text);
    Interval range;
    if (!parseExtent(low, range.min) || !parseExtent(high, range.max) || range.min > range.max)
      throw UsageError("--dim takes NAME=N or NAME=MIN..MAX with MIN <= MAX, not '" + flag + "'");
    if (!overrides.ranges.emplace(name, range).second)
      throw UsageError("--dim is given twice for '" + name.str() + "'");
  }
  for (const std::string &flag : arguments.values("--shape")) {
    auto [name, text] = llvm::StringRef(flag).rsplit('=');
    std::vector<int64_t> shape;
    // "name=" is a scalar.
    if (!flag.ends_with('='))
      for (llvm::StringRef extent : llvm::split(text, 'x'))
        if (!parseExtent(extent, shape.emplace_back()))
          throw UsageError("--shape takes NAME=1x3x224x224, not '" + flag + "'");
    if (!overrides.shapes.emplace(name, shape).second)
      throw UsageError("--shape is given twice for '" + name.str() + "'");
  }
  for (const std::string &flag : arguments.values("--const")) {
    // Both a name and a path may hold '='. The longest path that exists is the one meant.
    size_t split = flag.find('=');
    while (split != flag.rfind('=') && !llvm::sys::fs::exists(flag.substr(split + 1)))
      split = flag.find('=', split + 1);
    if (split == std::string::npos || split + 1 == flag.size())
      throw UsageError("--const takes NAME=FILE.npy, not '" + flag + "'");
    std::string name = flag.substr(0, split);
    if (overrides.constants.contains(name) || overrides.shapes.contains(name))
      throw UsageError("--const is given twice, or together with --shape, for '" + name + "'");
    overrides.constants.emplace(name, readValue(flag.substr(split + 1)));
  }
  overrides.states = arguments.values("--state");
  for (llvm::StringRef flag : overrides.states)
    if (flag.empty() || (flag.count('=') == 1 && (flag.starts_with("=") || flag.ends_with("="))))
      throw UsageError("--state takes INPUT=OUTPUT or INPUT, not '" + flag.str() + "'");
  for (const std::string &flag : arguments.values("--image"))
    if (auto [name, image] = parseImage(flag); !overrides.images.emplace(name, image).second)
      throw UsageError("--image is given twice for '" + name + "'");
  return overrides;
}

int64_t parseMemoryLimit(const std::string &flag) {
  llvm::StringRef text = flag;
  int64_t count = 0;
  bool isNumber = !text.consumeInteger(10, count);
  size_t unit = text.empty() ? 0 : llvm::StringRef(" kmg").find(llvm::toLower(text[0]), 1);
  // "64M", "64MB" and "64MiB" are all the same.
  std::string rest = text.substr(1).lower();
  if (!isNumber || count <= 0 || unit == llvm::StringRef::npos ||
      count > INT64_MAX >> (10 * unit + 8) || !llvm::is_contained({"", "b", "ib"}, rest))
    throw UsageError("--memory-limit takes a number of bytes above zero, such as 64M, not '" +
                     flag + "'");
  return count << (10 * unit);
}

/// Each operand is NAME=FILE, unless there is just one, and a file has that very name.
void parseModels(const Arguments &arguments, CompileOptions &options) {
  const std::string &first = arguments.operand;
  if (arguments.operands.size() == 1 &&
      (llvm::sys::fs::exists(first) ||
       !llvm::sys::fs::exists(llvm::StringRef(first).split('=').second))) {
    options.modelPath = first;
    return;
  }
  for (const std::string &operand : arguments.operands) {
    auto [name, path] = llvm::StringRef(operand).split('=');
    if (name.empty() || path.empty())
      throw UsageError("unexpected argument '" + arguments.operands.back() +
                       "'\n  note: several models are each given as NAME=FILE");
    if (llvm::is_contained(llvm::make_first_range(options.entries), name))
      throw UsageError("two entries have the name '" + name.str() + "'");
    options.entries.emplace_back(name, path);
  }
  for (const char *flag : {"--keep", "--caffemodel", "--signature"})
    if (options.entries.size() > 1 && arguments.has(flag))
      throw UsageError(std::string(flag) + " goes only with one model");
}

std::string getNativeProfile() {
  ProfileResult profile = queryDeviceProfile();
  if (!profile.error.empty())
    refuse("--target native: {0}", profile.error);
  if (profile.isSoftware)
    reportNote("the native target is a software device, not a GPU");
  return profile.json;
}

} // namespace

CompileOptions parseCompileOptions(const Arguments &arguments) {
  CompileOptions options;
  parseModels(arguments, options);
  if (std::optional<std::string> context = arguments.value("--context");
      context && (!parseExtent(*context, options.context) || options.context < 2))
    throw UsageError("--context takes a number of tokens from 2 on, not '" + *context + "'");
  options.caffemodelPath = arguments.value("--caffemodel").value_or("");
  options.signature = arguments.value("--signature").value_or("");
  options.outputPath = arguments.value("--output").value_or("");
  if (arguments.has("--target"))
    options.targets = arguments.values("--target");
  options.bestTierOnly = arguments.has("--best-tier");
  if (std::optional<std::string> limit = arguments.value("--memory-limit"))
    options.memoryLimit = parseMemoryLimit(*limit);
  options.inputs = parseOverrides(arguments);
  options.keep = arguments.values("--tap");
  options.taps = options.keep.size();
  llvm::append_range(options.keep, arguments.values("--keep"));
  options.emit = arguments.value("--emit").value_or("");
  options.fuse = !arguments.has("--no-fusion");
  options.reuseBuffers = !arguments.has("--no-buffer-reuse");
  options.forcedTiling = arguments.value("--force-tiling").value_or("");
  options.tuningPaths = arguments.values("--tuning");
  options.verifyEach = std::getenv("MODELC_VERIFY_EACH") != nullptr;
  options.nativeProfile = getNativeProfile;
  options.note = reportNote;
  if (std::optional<SelfCheckRequest> request = parseSelfCheck(arguments))
    options.createSelfCheck = std::bind_front(createSelfCheck, *request, options.inputs.images);

  if (arguments.has("--emit") &&
      !llvm::is_contained({"graph", "tile", "kernel", "spirv", "schedule"}, options.emit))
    throw UsageError("--emit takes graph, tile, kernel, spirv or schedule, not '" + options.emit +
                     "'");
  if (options.emit.empty() && options.outputPath.empty())
    throw UsageError("-o is needed, to name the bundle");
  std::string precision = arguments.value("--precision").value_or("fp32");
  if (!llvm::is_contained({"fp32", "fp16", "auto"}, precision))
    throw UsageError("--precision takes fp32, fp16 or auto, not '" + precision + "'");
  if (precision != "auto" &&
      (arguments.has(kSamplesOption.name) || arguments.has(kToleranceOption.name)))
    throw UsageError("--samples and --tolerance go only with --precision auto");
  if (precision == "auto" &&
      (options.entries.size() > 1 || llvm::sys::fs::is_directory(options.modelPath)))
    throw UsageError("--precision auto goes only with one model's file");
  options.precision.half = precision != "fp32";
  if (std::optional<std::string> weights = arguments.value("--weights")) {
    if (weights != "int8" && weights != "int4")
      throw UsageError("--weights takes int8 or int4, not '" + *weights + "'");
    options.precision.weightBits = weights == "int8" ? 8 : 4;
    options.precision.widensWeights = arguments.has("--widen-weights");
  }
  if (std::optional<std::string> activations = arguments.value("--activations")) {
    if (activations != "int8")
      throw UsageError("--activations takes int8, not '" + *activations + "'");
    options.precision.byteActivations = true;
  }
  return options;
}

int compileOrReport(CompileOptions options, const Arguments &arguments) {
  try {
    if (arguments.value("--precision") == "auto")
      options.precision.halfLayers = chooseHalfLayers(options, arguments);
    compile(options);
  } catch (const modelc::Refusal &refusal) {
    // Each problem is an error of its own, and its notes are indented below it.
    std::string text;
    for (llvm::StringRef line : llvm::split(refusal.what(), '\n'))
      text += (text.empty() ? "" : line.starts_with("  ") ? "\n" : "\nerror: ") + line.str();
    return reportError(text);
  }
  return kExitSuccess;
}

Command compileCommand() {
  return {
      .name = "compile",
      .operand = "MODEL",
      .operandRepeats = true,
      .summary = "Compile an ONNX, TFLite or Caffe model to a bundle",
      .options =
          {{.name = "--output",
            .shortName = "-o",
            .value = "FILE",
            .help = "The bundle to write",
            .writes = true},
           {.name = "--caffemodel", .value = "FILE", .help = "The weights of a Caffe prototxt"},
           {.name = "--signature",
            .value = "KEY",
            .help = "The signature of a TFLite model to compile"},
           {.name = "--target",
            .value = "NAME",
            .help = "portable (the default), native, a family such as nvidia, android, desktop, "
                    "all, or a "
                    "profile; best first",
            .repeats = true},
           {.name = "--context",
            .value = "N",
            .help =
                "For the folder of a language model: the most tokens of a prompt and its answer"},
           {.name = "--memory-limit",
            .value = "BYTES",
            .help = "The most memory for activations, such as 64M; larger work runs in strips"},
           {.name = "--dim",
            .value = "NAME=MIN..MAX",
            .help = "The range of a symbolic size, or one number",
            .repeats = true},
           {.name = "--shape",
            .value = "INPUT=1x3x224x224",
            .help = "Fix the shape of an input",
            .repeats = true},
           {.name = "--const",
            .value = "INPUT=FILE.npy",
            .help = "Fix the value of an input",
            .repeats = true},
           {.name = "--state",
            .value = "INPUT[=OUTPUT]",
            .help = "Keep an input on the device, where an output replaces it; * pairs many",
            .repeats = true},
           {.name = "--image",
            .value = "NAME=FORMAT[,KEY=VALUE]",
            .help = "Make an input or output an image in such a format as rgba8, bgra8, rgba16f or "
                    "nv12",
            .repeats = true},
           {.name = "--keep",
            .value = "NAME",
            .help = "Compute only the named outputs or inner values",
            .repeats = true},
           {.name = "--precision",
            .value = "TYPE",
            .help = "fp32 (the default), fp16, or auto for fp16 where it is accurate enough"},
           kSamplesOption,
           kToleranceOption,
           {.name = "--weights", .value = "TYPE", .help = "Quantise weights to int8 or int4"},
           {.name = "--activations",
            .value = "TYPE",
            .help = "Round the inputs of matmuls with quantised weights to int8"},
           {.name = "--tuning",
            .value = "FILE",
            .help = "Take the tilings that `modelc tune` found",
            .repeats = true},
           kSelfCheckOption,
           kSelfCheckDataOption,
           kSelfCheckToleranceOption,
           {.name = "--emit",
            .value = "STAGE",
            .help = "Print graph, tile, kernel, spirv or schedule instead of writing a bundle"},
           {.name = "--force-tiling", .value = "TABLE:ROW", .hidden = true},
           {.name = "--tap", .value = "NAME", .repeats = true, .hidden = true},
           {.name = "--best-tier", .hidden = true},
           {.name = "--widen-weights", .hidden = true},
           {.name = "--no-fusion", .hidden = true},
           {.name = "--no-buffer-reuse", .hidden = true}},
      .examples = {"model.onnx -o model.mcb",
                   "model.onnx -o model.mcb --target native --dim seq=1..512 --precision fp16",
                   "model.tflite -o model.mcb --target android --memory-limit 64M",
                   "deploy.prototxt --caffemodel weights.caffemodel -o model.mcb",
                   "encode=encoder.onnx decode=decoder.onnx --state memory=encoded -o model.mcb",
                   "exported-folder --context 2048 -o chat.mcb"},
      .run = [](const Arguments &arguments) {
        CompileOptions options = parseCompileOptions(arguments);
        ProgressBar bar;
        if (options.emit.empty())
          options.progress = [&](double share, std::string_view work) { bar.show(share, work); };
        return compileOrReport(options, arguments);
      }};
}

} // namespace modelc::host
