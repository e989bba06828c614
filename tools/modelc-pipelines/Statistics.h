// Stands between the runtime and the Vulkan loader, and writes down what the driver says of each
// pipeline through VK_KHR_pipeline_executable_properties.

#ifndef MODELC_PIPELINES_STATISTICS_H
#define MODELC_PIPELINES_STATISTICS_H

#include "modelc/vulkan.h"

#include <filesystem>

namespace modelc::pipelines {

/// The system's vkGetInstanceProcAddr, with the hooks. They serve one device and one thread.
PFN_vkGetInstanceProcAddr hookLoader();

/// The latest device that was created through it, without its features.
modelc_vulkan_host describeOpenedDevice();

/// Where the next pipeline is described. `statistics.tsv` has a name and a number on each line. It
/// comes last, after `kernel.spv` and a `NAME.txt` for each of the driver's listings.
void describeInto(const std::filesystem::path &folder);

} // namespace modelc::pipelines

#endif // MODELC_PIPELINES_STATISTICS_H
