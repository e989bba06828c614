#ifndef MODELC_RUNTIME_PROGRAMCHOICE_H
#define MODELC_RUNTIME_PROGRAMCHOICE_H

#include "Bundle.h"
#include "PhysicalDevice.h"

namespace modelc::runtime {

/// Finds the bundle's first program whose requirements the device meets. If there is none, the
/// message says what each one misses.
Status chooseProgram(const Bundle &bundle, const PhysicalDevice &device, uint32_t &index);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PROGRAMCHOICE_H
