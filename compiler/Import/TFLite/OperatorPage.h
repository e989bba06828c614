#pragma once

#include <string>

namespace modelc::tflite {

/// The text of docs/reference/tflite-operators.md.
std::string writeOperatorPage();

} // namespace modelc::tflite
