#include "host/Console/ProgressBar.h"

#include "host/Console/Report.h"
#include "host/Console/Terminal.h"

#include <algorithm>
#include <cstdio>

namespace modelc::host {

/// Of the line that is on the terminal now.
static size_t width = 0;

ProgressBar::ProgressBar() : onTerminal(errorsGoToTerminal()) {}

void ProgressBar::show(double share, std::string_view text) const {
  if (!onTerminal)
    return;
  constexpr size_t kCells = 30;
  auto filled = static_cast<size_t>(std::clamp(share, 0.0, 1.0) * kCells);
  std::string line =
      concat("[", std::string(filled, '#'), std::string(kCells - filled, '.'), "] ", text);
  width = std::max(width, line.size());
  line.resize(width, ' ');
  // std::cerr would spell out the return.
  std::fputs(("\r" + line).c_str(), stderr);
}

void ProgressBar::clear() {
  if (width > 0)
    std::fputs(concat("\r", std::string(width, ' '), "\r").c_str(), stderr);
  width = 0;
}

} // namespace modelc::host
