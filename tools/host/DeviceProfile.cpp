#include "DeviceProfile.h"

#include "Errors.h"
#include "Features.h"
#include "Loading.h"
#include "Report.h"

#include <iomanip>
#include <span>

namespace modelc::host {

namespace {

std::string quoteJson(std::string_view text) {
  std::string quoted = "\"";
  for (char letter : text) {
    if (letter == '"' || letter == '\\')
      quoted += concat('\\', letter);
    else if (static_cast<unsigned char>(letter) < ' ')
      quoted += concat("\\u", std::hex, std::setw(4), std::setfill('0'), int{letter});
    else
      quoted += letter;
  }
  return quoted + "\"";
}

/// The shapes that the compiler can use, as a field that follows another, or nothing.
std::string formatMatrices(const modelc_device_info &device) {
  std::vector<std::string> shapes;
  for (const auto &shape : std::span(device.matrix_shapes, device.matrix_shape_count))
    if (shape.operand_type == MODELC_TYPE_FLOAT16 && shape.result_type == MODELC_TYPE_FLOAT32)
      shapes.push_back(concat('[', shape.m, ',', shape.n, ',', shape.k, ']'));
  return shapes.empty() ? "" : concat(R"(,"matrices":[)", join(shapes, ","), "]");
}

} // namespace

std::string_view familyOf(const modelc_device_info &device) {
  if (device.kind == MODELC_DEVICE_KIND_SOFTWARE)
    return std::string_view(device.name).starts_with("llvmpipe") ? "cpu" : "portable";
  switch (device.vendor_id) {
  case 0x10DE:
    return "nvidia";
  case 0x1002:
    return "amd";
  case 0x8086:
    return "intel";
  case 0x106B:
    return "apple";
  case 0x13B5:
    return "mali";
  case 0x5143:
    return "adreno";
  default:
    // Mesa's driver for Apple's GPUs reports Mesa as the vendor.
    return std::string_view(device.name).starts_with("Apple ") ? "apple" : "portable";
  }
}

std::vector<std::string> featureNamesOf(const modelc_device_info &device) {
  std::vector<std::string> names;
  for (schema::Feature feature : schema::EnumValuesFeature())
    if (format::hasFeature(device.features, feature))
      names.emplace_back(format::featureName(feature));
  return names;
}

std::string formatProfile(const modelc_device_info &device) {
  std::vector<std::string> features = featureNamesOf(device);
  for (std::string &feature : features)
    feature = quoteJson(feature);
  return concat(R"({"version":1,"name":)", quoteJson(device.name), R"(,"family":)",
                quoteJson(familyOf(device)), R"(,"subgroup_size":)", device.subgroup_size,
                R"(,"max_workgroup_size":)", device.max_workgroup_size,
                R"(,"shared_memory_bytes":)", device.shared_memory_bytes, R"(,"storage_buffers":)",
                device.storage_buffers, R"(,"binding_bytes":)", device.binding_bytes,
                R"(,"features":[)", join(features, ","), "]", formatMatrices(device), "}");
}

ProfileResult queryDeviceProfile(const std::string &selector) {
  try {
    Owned<modelc_device> device = openDevice(selector);
    const modelc_device_info &info = *modelc_device_get_info(device.get());
    return {.json = formatProfile(info), .isSoftware = info.kind == MODELC_DEVICE_KIND_SOFTWARE};
  } catch (const Refusal &refusal) {
    return {.error = refusal.what()};
  }
}

} // namespace modelc::host
