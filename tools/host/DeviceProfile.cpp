#include "host/DeviceProfile.h"

#include "Families.h"
#include "Features.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Loading.h"

#include <span>
#include <sstream>

namespace modelc::host {

std::string_view familyOf(const modelc_device_info &device) {
  return format::findFamily(device.vendor_id, device.name,
                            device.kind == MODELC_DEVICE_KIND_SOFTWARE);
}

std::vector<std::string> featureNamesOf(const modelc_device_info &device) {
  std::vector<std::string> names;
  for (schema::Feature feature : schema::EnumValuesFeature())
    if (format::hasFeature(device.features & ~device.slow_features, feature))
      names.emplace_back(format::featureName(feature));
  return names;
}

std::vector<std::string> quirksOf(const modelc_device_info &device) {
  std::vector<std::string> quirks;
  std::istringstream lines(device.quirks);
  for (std::string line; std::getline(lines, line);)
    quirks.push_back(line);
  return quirks;
}

Json describeProfile(const modelc_device_info &device) {
  Json profile = Json::object({{"version", 1},
                               {"name", device.name},
                               {"family", familyOf(device)},
                               {"subgroup_size", device.subgroup_size},
                               {"max_workgroup_size", device.max_workgroup_size},
                               {"shared_memory_bytes", device.shared_memory_bytes},
                               {"storage_buffers", device.storage_buffers},
                               {"binding_bytes", device.binding_bytes},
                               {"features", featureNamesOf(device)}});
  // Only the shapes that the compiler can use.
  auto addShapes = [&](const char *field, modelc_type operand, modelc_type result) {
    std::vector<std::vector<uint32_t>> shapes;
    for (const auto &shape : std::span(device.matrix_shapes, device.matrix_shape_count))
      if (shape.operand_type == operand && shape.result_type == result)
        shapes.push_back({shape.m, shape.n, shape.k});
    if (!shapes.empty() && !(device.slow_features & MODELC_FEATURE_COOPERATIVE_MATRIX))
      profile[field] = shapes;
  };
  addShapes("matrices", MODELC_TYPE_FLOAT16, MODELC_TYPE_FLOAT32);
  if (device.features & MODELC_FEATURE_INT8)
    addShapes("int8_matrices", MODELC_TYPE_INT8, MODELC_TYPE_INT32);
  return profile;
}

std::string_view describeKind(modelc_device_kind kind) {
  switch (kind) {
  case MODELC_DEVICE_KIND_INTEGRATED:
    return "integrated GPU";
  case MODELC_DEVICE_KIND_DISCRETE:
    return "discrete GPU";
  case MODELC_DEVICE_KIND_VIRTUAL:
    return "virtual GPU";
  case MODELC_DEVICE_KIND_SOFTWARE:
    return "software device";
  case MODELC_DEVICE_KIND_OTHER:
    break;
  }
  return "other device";
}

std::string formatVulkanVersion(uint32_t version) {
  return concat(version >> 22 & 0x7F, ".", version >> 12 & 0x3FF);
}

Json describeDevice(const modelc_device_info &device) {
  return Json::object({{"index", device.index},
                       {"name", device.name},
                       {"default", device.is_default != 0},
                       {"kind", describeKind(device.kind)},
                       {"vulkan", formatVulkanVersion(device.api_version)},
                       {"driver", device.driver},
                       {"quirks", quirksOf(device)},
                       {"profile", describeProfile(device)}});
}

ProfileResult queryDeviceProfile(const std::string &selector) {
  try {
    Owned<modelc_device> device = openDevice(selector);
    const modelc_device_info &info = *modelc_device_get_info(device.get());
    return {.json = formatJson(describeProfile(info)),
            .isSoftware = info.kind == MODELC_DEVICE_KIND_SOFTWARE};
  } catch (const Refusal &refusal) {
    return {.error = refusal.what()};
  }
}

} // namespace modelc::host
