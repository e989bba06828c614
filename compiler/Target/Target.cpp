#include "compiler/Target/Target.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Target/TileTables.h"
#include "dialects/Kernel/Kernel.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

namespace modelc {
namespace {

/// The defaults are what Vulkan 1.1 guarantees.
struct Profile {
  int64_t version = 1;
  std::string family = "portable";
  int64_t subgroupSize = 0, workgroupSize = 128, sharedBytes = 16384, storageBuffers = 4;
  int64_t bindingBytes = 128 << 20;
  std::vector<std::string> features;

  bool has(std::string_view feature) const { return llvm::is_contained(features, feature); }
};

bool fromJSON(const llvm::json::Value &value, Profile &profile, llvm::json::Path path) {
  llvm::json::ObjectMapper object(value, path);
  return object && object.map("version", profile.version) && object.map("family", profile.family) &&
         object.map("subgroup_size", profile.subgroupSize) &&
         object.map("max_workgroup_size", profile.workgroupSize) &&
         object.map("shared_memory_bytes", profile.sharedBytes) &&
         object.map("storage_buffers", profile.storageBuffers) &&
         object.map("binding_bytes", profile.bindingBytes) &&
         object.map("features", profile.features);
}

Profile parseProfile(llvm::StringRef text, const std::string &source) {
  // Editors on Windows add a byte-order mark.
  text.consume_front("\xEF\xBB\xBF");
  // The parser recurses, and a profile nests only twice.
  if (text.count('[') + text.count('{') > 100)
    refuse("'{0}' is not a device profile", source);
  llvm::Expected<Profile> profile = llvm::json::parse<Profile>(text, "profile");
  if (!profile)
    refuse("'{0}' is not a device profile: {1}", source, toString(profile.takeError()));
  if (profile->version != 1)
    refuse("'{0}' is a profile of version {1}, but this compiler reads version 1", source,
           profile->version);
  Profile least;
  if (profile->workgroupSize < least.workgroupSize || profile->sharedBytes < least.sharedBytes ||
      profile->storageBuffers < least.storageBuffers || profile->bindingBytes < least.bindingBytes)
    refuse("'{0}' has limits below those that Vulkan guarantees", source);
  return *profile;
}

Profile getDefaultProfile(const Family &family) {
  if (!family.simd)
    return {};
  return {.family = std::string(family.name),
          .subgroupSize = 8,
          .features = {"int64", "buffer_device_address", "subgroup_basic", "subgroup_shuffle"}};
}

bool hasTable(llvm::StringRef name) { return getFamily(name).name == std::string_view(name); }

Profile findProfile(const std::string &name, const NativeProfile &nativeProfile) {
  if (hasTable(name))
    return getDefaultProfile(getFamily(name));
  if (name == "native")
    return parseProfile(nativeProfile(), name);
  if (!llvm::sys::fs::exists(name))
    refuse("unknown target '{0}'\n  note: the targets are portable, cpu, native, and files written "
           "by 'modelc devices --profile'",
           name);
  return parseProfile(mapFile(name).data, name);
}

} // namespace

base::TargetAttr resolveTarget(mlir::MLIRContext *context, const std::string &name,
                               const NativeProfile &nativeProfile) {
  auto [prefix, device] = llvm::StringRef(name).split('@');
  bool mixed = hasTable(prefix) && !device.empty();
  Profile profile = findProfile(mixed ? device.str() : name, nativeProfile);
  const Family *family = &getFamily(mixed ? prefix.str() : profile.family);
  bool fitsSimd = profile.has("subgroup_basic") && profile.has("subgroup_shuffle") &&
                  llvm::isPowerOf2_64(profile.subgroupSize) &&
                  profile.subgroupSize * 4 <= kernel::kMaxOverreadBytes;
  if (family->simd && !fitsSimd && mixed)
    refuse("the '{0}' family needs subgroups of at most 16 lanes with shuffles, which '{1}' lacks",
           prefix, device);
  if (family->simd && !fitsSimd)
    family = &getFamily("portable");
  // On a CPU, the bounds checks of descriptors cost more than the loads.
  bool addresses = family->simd && profile.has("int64") && profile.has("buffer_device_address");
  std::vector<llvm::StringRef> features(profile.features.begin(), profile.features.end());
  return base::TargetAttr::get(
      context, family->name, family->simd ? profile.subgroupSize : 0, profile.workgroupSize,
      profile.sharedBytes, profile.storageBuffers, profile.bindingBytes, addresses,
      features.empty() ? nullptr : mlir::Builder(context).getStrArrayAttr(features), {});
}

} // namespace modelc
