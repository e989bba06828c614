#pragma once

#include <string>

namespace modelc::onnx_import {

/// The text of docs/reference/operators.md: the table of handlers, beside the standard's own list.
std::string writeOperatorPage();

} // namespace modelc::onnx_import
