#pragma once

#include <string>

namespace modelc::tflite {

/// The text of docs/tflite-operators.md.
std::string writeOperatorPage();

} // namespace modelc::tflite
