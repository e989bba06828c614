// The reference engines are Python packages, so this checks the command line and hands it to the
// module modelc._verify.
#include "VerifyCommand.h"

#include "CompileCommand.h"
#include "host/ChildProcess.h"
#include "host/Console/Json.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/Npy.h"
#include "host/Loading.h"

#include "llvm/ADT/STLExtras.h"

#include <cstdlib>

namespace modelc::host {
namespace {

constexpr std::array<std::string_view, 14> kCompileOptions = {
    "--caffemodel", "--signature", "--target",      "--dim",   "--shape",
    "--const",      "--state",     "--image",       "--keep",  "--precision",
    "--samples",    "--weights",   "--activations", "--tuning"};

// Python puts the working folder first on its path, where a file could hide a package.
constexpr const char *kScript = R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    from modelc._verify import main
except ModuleNotFoundError as error:
    sys.exit(f"error: verify needs the package '{error.name}' in {sys.executable}\n"
             "  note: install modelc's wheel there, or name another Python in MODELC_PYTHON")
sys.exit(main(sys.argv[1]))
)";

int verify(const Arguments &arguments) {
  // This finds the mistakes in compile's options.
  Arguments asCompile = arguments;
  asCompile.options["--emit"] = {"graph"};
  asCompile.options.erase("--tolerance");
  parseCompileOptions(asCompile);

  std::string request = formatJson({{"model", arguments.operand}, {"options", arguments.options}});
  const char *chosen = std::getenv("MODELC_PYTHON");
  const char *python = chosen ? chosen : "python3";
  std::string reason = becomeProgram({python, "-c", kScript, request});
  throw Refusal(concat("cannot run ", python, ", which verify needs: ", reason,
                       "\n  note: MODELC_PYTHON can name a Python that has modelc"));
}

int convertInputs(const Arguments &arguments) {
  Owned<modelc_bundle> bundle = openBundle(arguments.operand);
  for (const Tensor &input :
       InputFiles(arguments).getTensors(*bundle, *modelc_bundle_get_entry(bundle.get(), 0))) {
    size_t index = 0;
    while (input.name != modelc_bundle_get_input(bundle.get(), index)->name)
      ++index;
    writeNpy(concat(arguments.operand, ".", index, ".npy"), input.view());
  }
  return kExitSuccess;
}

} // namespace

Command verifyCommand() {
  std::vector<Option> options = {
      kInputOption,
      {.name = "--tolerance",
       .value = "SHARE",
       .help = "The error that passes, as a share of the largest value; 1e-3 for fp32"},
      {.name = "--export",
       .value = "DIR",
       .help = "Write the case for `modelc-run check` on another machine"},
      kDeviceOption,
      kJsonOption};
  for (const Option &option : compileCommand().options)
    if (llvm::is_contained(kCompileOptions, option.name))
      options.push_back(option);
  return {.name = "verify",
          .operand = "MODEL",
          .summary = "Compare with the format's own engine, and name the first node that departs",
          .options = options,
          .examples = {"model.onnx", "model.onnx --input image=cat.jpg --precision fp16",
                       "model.tflite --target mali --export case"},
          .run = verify};
}

Command convertInputsCommand() {
  return {.name = "convert-inputs",
          .operand = "BUNDLE",
          .options = {kInputOption},
          .hidden = true,
          .run = convertInputs};
}

} // namespace modelc::host
