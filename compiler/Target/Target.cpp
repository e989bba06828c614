#include "compiler/Target/Target.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/Suggestion.h"
#include "compiler/Target/Profile.h"
#include "compiler/Target/TileTables.h"
#include "dialects/Kernel/Kernel.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"

namespace modelc {
namespace {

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

/// The family of FAMILY@DEVICE, and the device. Any other name is all device.
std::pair<std::string, std::string> splitTarget(const std::string &name) {
  auto [prefix, device] = llvm::StringRef(name).split('@');
  if (hasTable(prefix) && !device.empty())
    return {prefix.str(), device.str()};
  return {"", name};
}

} // namespace

std::string getProfilePath(const std::string &name) {
  std::string device = splitTarget(name).second;
  return hasTable(device) || device == "native" ? "" : device;
}

base::TargetAttr resolveTarget(mlir::MLIRContext *context, const std::string &name,
                               const NativeProfile &nativeProfile) {
  auto [prefix, device] = splitTarget(name);
  bool mixed = !prefix.empty();
  Profile profile = findProfile(device, nativeProfile);
  const Family *family = &getFamily(mixed ? prefix : profile.family);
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
