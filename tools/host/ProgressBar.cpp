#include "ProgressBar.h"

#include "Report.h"

#include <algorithm>
#include <iostream>
#include <unistd.h>

namespace modelc::host {

ProgressBar::ProgressBar() : onTerminal(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(double share, std::string_view text) {
  if (!onTerminal)
    return;
  constexpr size_t kCells = 30;
  auto filled = static_cast<size_t>(std::clamp(share, 0.0, 1.0) * kCells);
  std::string line =
      concat("[", std::string(filled, '#'), std::string(kCells - filled, '.'), "] ", text);
  width = std::max(width, line.size());
  line.resize(width, ' ');
  std::cerr << "\r" + line << std::flush;
}

void ProgressBar::clear() {
  if (width > 0)
    std::cerr << concat("\r", std::string(width, ' '), "\r") << std::flush;
  width = 0;
}

} // namespace modelc::host
