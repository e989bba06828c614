#include "compiler/Target/Target.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/Suggestion.h"
#include "compiler/Target/TileTables.h"
#include "dialects/Kernel/Kernel.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

namespace modelc {
namespace {

/// No side of a matrix, and no subgroup, is larger.
constexpr int64_t kMaxCount = 1024;

/// The defaults are what Vulkan 1.1 guarantees.
struct Profile {
  int64_t version = 1;
  std::string family = "portable";
  int64_t subgroupSize = 0, workgroupSize = 128, sharedBytes = 16384, storageBuffers = 4;
  int64_t bindingBytes = 128 << 20;
  std::vector<std::string> features;
  /// The rows, columns and depth of each cooperative product of f16 into f32.
  std::vector<std::vector<int64_t>> matrices;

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
         object.map("features", profile.features) &&
         object.mapOptional("matrices", profile.matrices);
}

Profile parseProfile(llvm::StringRef text, const std::string &source) {
  // Editors on Windows add a byte-order mark.
  text.consume_front("\xEF\xBB\xBF");
  // The parser recurses, and a profile nests only three deep.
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
  auto isCount = [](int64_t count) { return count >= 1 && count <= kMaxCount; };
  for (const std::vector<int64_t> &shape : profile->matrices)
    if (shape.size() != 3 || !llvm::all_of(shape, isCount) || !isCount(profile->subgroupSize))
      refuse("'{0}' is not a device profile: a matrix needs three sizes and a subgroup size",
             source);
  return *profile;
}

/// What the family's devices of the last few years have in common.
Profile getDefaultProfile(std::string_view family) {
  auto gpu = [](Profile profile) {
    llvm::append_values(profile.features, "subgroup_basic", "subgroup_arithmetic", "float16",
                        "storage16");
    return profile;
  };
  auto desktop = [&](Profile profile) {
    llvm::append_values(profile.features, "integer_dot_product", "cooperative_matrix");
    profile.workgroupSize = 1024;
    profile.storageBuffers = 16;
    profile.bindingBytes = 1 << 30;
    profile.matrices = {{16, 16, 16}};
    return gpu(profile);
  };
  const Profile profiles[] = {
      {.family = "cpu",
       .subgroupSize = 8,
       .features = {"int64", "buffer_device_address", "subgroup_basic", "subgroup_shuffle"}},
      desktop({.family = "nvidia",
               .subgroupSize = 32,
               .sharedBytes = 48 << 10,
               .features = {"float64"}}),
      desktop(
          {.family = "amd", .subgroupSize = 64, .sharedBytes = 32 << 10, .features = {"float64"}}),
      desktop({.family = "intel", .subgroupSize = 32, .sharedBytes = 32 << 10}),
      gpu({.family = "apple", .workgroupSize = 256, .sharedBytes = 32 << 10, .storageBuffers = 16}),
      gpu({.family = "mali"}),
      gpu({.family = "adreno"})};
  const Profile *found = std::ranges::find(profiles, family, &Profile::family);
  return found != std::end(profiles) ? *found : Profile();
}

/// 16x16x16 if the device has it, and else the largest shape below.
mlir::DenseI64ArrayAttr chooseMatrix(mlir::MLIRContext *context, const Profile &profile) {
  std::vector<int64_t> best = {0, 0, 0};
  for (const std::vector<int64_t> &shape : profile.matrices)
    if (*llvm::max_element(shape) <= 16 &&
        shape[0] * shape[1] * shape[2] > best[0] * best[1] * best[2])
      best = shape;
  if (best[0] == 0 || !profile.has("cooperative_matrix") || !profile.has("float16") ||
      !profile.has("subgroup_basic"))
    return {};
  best.push_back(profile.subgroupSize);
  return mlir::DenseI64ArrayAttr::get(context, best);
}

bool hasTable(llvm::StringRef name) { return getFamily(name).name == std::string_view(name); }

Profile findProfile(const std::string &name, const NativeProfile &nativeProfile) {
  if (hasTable(name))
    return getDefaultProfile(name);
  if (name == "native")
    return parseProfile(nativeProfile(), name);
  std::vector<std::string> known;
  for (const Family &family : getFamilies())
    known.emplace_back(family.name);
  known.emplace_back("native");
  if (!llvm::sys::fs::exists(name))
    refuse("unknown target '{0}'\n  note: the targets are {1}, and files written by "
           "'modelc devices --profile'{2}",
           name, llvm::join(known, ", "), suggestName(name, known));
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
      features.empty() ? nullptr : mlir::Builder(context).getStrArrayAttr(features),
      chooseMatrix(context, profile));
}

} // namespace modelc
