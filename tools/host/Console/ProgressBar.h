#ifndef MODELC_HOST_PROGRESSBAR_H
#define MODELC_HOST_PROGRESSBAR_H

#include <string_view>

namespace modelc::host {

/// One line of standard error that is drawn again and again. It shows only on a terminal.
class ProgressBar {
public:
  ProgressBar();
  ProgressBar(const ProgressBar &) = delete;
  ProgressBar &operator=(const ProgressBar &) = delete;
  ~ProgressBar() { clear(); }

  /// `share` runs from 0 to 1.
  void show(double share, std::string_view text) const;
  /// Frees the line for a message.
  static void clear();

private:
  bool onTerminal;
};

} // namespace modelc::host

#endif // MODELC_HOST_PROGRESSBAR_H
