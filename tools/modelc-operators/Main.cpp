// Prints the page of docs/ that lists a format's operators.
#include "compiler/Import/Caffe/LayerPage.h"
#include "compiler/Import/Onnx/OperatorPage.h"
#include "compiler/Import/TFLite/OperatorPage.h"

#include <cstdio>

int main(int count, char **arguments) {
  std::string format = count > 1 ? arguments[1] : "onnx";
  std::string page = format == "onnx"     ? modelc::onnx_import::writeOperatorPage()
                     : format == "tflite" ? modelc::tflite::writeOperatorPage()
                     : format == "caffe"  ? modelc::caffe::writeLayerPage()
                                          : "";
  if (page.empty()) {
    std::fputs("usage: modelc-operators [onnx|tflite|caffe]\n", stderr);
    return 2;
  }
  return std::fputs(page.c_str(), stdout) < 0;
}
