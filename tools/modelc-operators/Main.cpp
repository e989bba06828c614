// Prints docs/operators.md.
#include "compiler/Import/Onnx/OperatorPage.h"

#include <cstdio>

int main() { return std::fputs(modelc::onnx_import::writeOperatorPage().c_str(), stdout) < 0; }
