#ifndef MODELC_TEST_ROUGH_MODES_H
#define MODELC_TEST_ROUGH_MODES_H

#include <cstdlib>
#include <string>

namespace modelc::rough {

/// The modes as MODELC_ROUGH lists them, with commas between. See docs/internals/rough-device.md.
inline std::string listModes() {
  const char *modes = std::getenv("MODELC_ROUGH");
  return modes ? modes : "";
}

inline bool isOn(const std::string &mode) {
  return ("," + listModes() + ",").find("," + mode + ",") != std::string::npos;
}

} // namespace modelc::rough

#endif // MODELC_TEST_ROUGH_MODES_H
