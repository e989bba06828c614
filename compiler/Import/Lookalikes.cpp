#include "compiler/Import/Lookalikes.h"

#include "compiler/Support/Error.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/FileSystem.h"

namespace modelc {
namespace {

constexpr const char *kFromPyTorch =
    "load it in PyTorch, and export it with torch.onnx.export(model, example_inputs, 'model.onnx')";
constexpr const char *kFromKeras =
    "load it in Keras, and convert it with tf.lite.TFLiteConverter.from_keras_model(model)";
constexpr const char *kFromSavedModel =
    "convert its folder with tf.lite.TFLiteConverter.from_saved_model(folder)";

[[noreturn]] void refuseAs(const char *what, const char *advice) {
  refuse("this is {0}, not an ONNX, TFLite or Caffe model\n  note: {1}", what, advice);
}

[[noreturn]] void refuseArchive(llvm::StringRef text) {
  // The names of the members are at the end.
  llvm::StringRef names = text.take_back(1 << 20);
  if (names.contains("archive_format"))
    refuseAs("a PyTorch program", "compile it in Python, with modelc.compile('model.pt2')");
  if (names.contains("data.pkl"))
    refuseAs("a PyTorch checkpoint", kFromPyTorch);
  if (names.contains("model.weights.h5"))
    refuseAs("a Keras model", kFromKeras);
  if (names.contains(".tflite"))
    refuseAs("a zip archive of TFLite models, such as a MediaPipe task",
             "unzip it, and compile each .tflite file");
  refuseAs("a zip archive or a PyTorch checkpoint",
           "unzip an archive, and export a PyTorch model with torch.onnx.export");
}

/// Its version, which is 1, and then its graphs. An ONNX file of version 1 would have a name there.
bool isSavedModel(llvm::StringRef text) {
  return text.starts_with("\x08\x01\x12") && text.take_front(1 << 20).contains("\x22\x05serve");
}

/// A list of nodes, among which is an input.
bool isFrozenGraph(llvm::StringRef text) {
  return text.starts_with("\x0A") && text.take_front(1 << 20).contains("\x12\x0BPlaceholder");
}

/// As bytecode or as text.
bool isStableHlo(llvm::StringRef text, llvm::StringRef start) {
  bool isModule = llvm::any_of(std::array{"module", "func.func", "#", "//"},
                               [&](const char *word) { return start.starts_with(word); });
  return text.starts_with("ML\xEFR") ||
         (isModule && text.take_front(1 << 20).contains("= stablehlo."));
}

} // namespace

void refuseLookalikes(std::string_view content) {
  llvm::StringRef text = content;
  if (text.empty())
    refuse("the file is empty");
  if (text.starts_with("version https://git-lfs"))
    refuse("this is a Git LFS pointer, not a model\n  note: fetch the model with 'git lfs pull'");
  std::string decoded = decodeText(text.take_front(256));
  llvm::StringRef start = llvm::StringRef(decoded).ltrim();
  if (start.starts_with_insensitive("<!doctype") || start.starts_with_insensitive("<html"))
    refuse("this is an HTML page, not a model\n  note: the download probably failed");
  if (text.starts_with("modelc\r\n"))
    refuse("this is a compiled bundle, not a model");
  if (text.starts_with("PK\x03\x04"))
    refuseArchive(text);
  if (text.starts_with("\x80\x02") || text.starts_with("\x80\x04") || text.starts_with("\x80\x05"))
    refuseAs("a PyTorch checkpoint or another Python pickle", kFromPyTorch);
  if (text.substr(4, 6) == llvm::StringRef("\0\0\0\0{\"", 6))
    refuseAs("a safetensors file, with weights but no graph", kFromPyTorch);
  if (text.starts_with("\x89HDF"))
    refuseAs("an HDF5 file, such as a Keras model", kFromKeras);
  if (text.starts_with("GGUF"))
    refuseAs("a GGUF file, with weights but no graph",
             "export the model that it was made from, with 'optimum-cli export onnx'");
  if (text.substr(4, 4) == "ORTM")
    refuseAs("a model in ONNX Runtime's own .ort format",
             "compile the .onnx file that it was converted from");
  if (isStableHlo(text, start))
    refuseAs("a StableHLO or other MLIR module",
             "export the model that it was made from: from JAX or TensorFlow to TFLite, or from "
             "PyTorch with torch.onnx.export");
  if (isSavedModel(text))
    refuseAs("part of a TensorFlow SavedModel", kFromSavedModel);
  if (isFrozenGraph(text))
    refuseAs("a frozen TensorFlow graph",
             "convert it with tf.compat.v1.lite.TFLiteConverter.from_frozen_graph");
}

void refuseModelFolder(const std::string &path) {
  if (llvm::sys::fs::exists(path + "/saved_model.pb") ||
      llvm::sys::fs::exists(path + "/saved_model.pbtxt"))
    refuse("{0}: this is a TensorFlow SavedModel, not an ONNX, TFLite or Caffe model\n  note: {1}",
           path, kFromSavedModel);
}

} // namespace modelc
