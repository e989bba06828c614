#pragma once

#include <string>
#include <string_view>

namespace modelc {

/// Axes that share a name but need not be equal are different symbols: "n", "n′1", "n′2"...
constexpr std::string_view kLooseMark = "′";

/// The name that the model gives, and that --dim and the bundle use.
inline std::string getDeclaredName(const std::string &symbol) {
  return symbol.substr(0, symbol.find(kLooseMark));
}

} // namespace modelc
