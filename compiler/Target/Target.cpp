#include "compiler/Target/Target.h"

#include "compiler/Support/Bytes.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/Suggestion.h"
#include "compiler/Target/Profile.h"
#include "compiler/Target/TileTables.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"

#include <map>

namespace modelc {
namespace {

using enum Feature;

/// What the family's devices of the last few years have in common.
Profile getDefaultProfile(std::string_view family) {
  auto gpu = [](Profile profile) {
    llvm::append_values(profile.features, SubgroupBasic, SubgroupArithmetic, Float16, Storage16);
    return profile;
  };
  auto desktop = [&](Profile profile) {
    llvm::append_values(profile.features, IntegerDotProduct, CooperativeMatrix);
    profile.workgroupSize = 1024;
    profile.storageBuffers = 16;
    profile.bindingBytes = 1 << 30;
    profile.matrices = {{16, 16, 16}};
    return gpu(profile);
  };
  const Profile profiles[] = {
      {.family = "cpu",
       .subgroupSize = 8,
       .features = {Int64, BufferDeviceAddress, SubgroupBasic, SubgroupShuffle}},
      desktop({.family = "nvidia",
               .subgroupSize = 32,
               .sharedBytes = 48 << 10,
               .features = {Float64},
               .byteMatrices = {{16, 16, 32}}}),
      desktop({.family = "amd",
               .subgroupSize = 64,
               .sharedBytes = 32 << 10,
               .features = {Float64},
               .byteMatrices = {{16, 16, 16}}}),
      desktop({.family = "intel",
               .subgroupSize = 32,
               .sharedBytes = 32 << 10,
               .byteMatrices = {{8, 16, 32}}}),
      gpu({.family = "apple", .workgroupSize = 256, .sharedBytes = 32 << 10, .storageBuffers = 16}),
      gpu({.family = "mali"}),
      gpu({.family = "adreno"}),
      gpu({.family = "xclipse",
           .workgroupSize = 1024,
           .sharedBytes = 32 << 10,
           .storageBuffers = 16}),
      gpu({.family = "powervr"}),
      {.family = "videocore"}};
  const Profile *found = std::ranges::find(profiles, family, &Profile::family);
  return found != std::end(profiles) ? *found : Profile();
}

/// What its newest devices have, best first, and then what older and smaller ones do.
std::vector<Profile> listTierProfiles(std::string_view family, bool roundsToHalves) {
  Profile profile = getDefaultProfile(family);
  // Intel's driver for Windows reports four bytes less than 1 GiB.
  profile.bindingBytes = std::min<int64_t>(profile.bindingBytes, (1 << 30) - 256);
  if (profile.has(Float16) && !profile.has(IntegerDotProduct))
    profile.features.push_back(IntegerDotProduct);
  if (family == "intel") {
    profile.matrices = {{8, 16, 16}};
    profile.features.push_back(SubgroupSizeControl);
  }
  // Weights that are fp16 already load as fast in words.
  if (!roundsToHalves)
    llvm::erase_if(profile.features,
                   [](Feature feature) { return feature == Float16 || feature == Storage16; });
  std::vector<Profile> tiers = {profile};
  // The first Adreno 6xx lack 16-bit storage. Pascal and Polaris have that, but no fp16 arithmetic.
  bool isDesktop = getDefaultProfile(family).has(CooperativeMatrix);
  for (Feature dropped : isDesktop ? std::vector{CooperativeMatrix, Float16, IntegerDotProduct}
                                   : std::vector{IntegerDotProduct, Storage16}) {
    if (std::erase(profile.features, dropped) != 0 && (dropped != Storage16 || family == "adreno"))
      tiers.push_back(profile);
  }
  return tiers;
}

const std::map<std::string, std::vector<std::string>> &getGroups() {
  static const std::map<std::string, std::vector<std::string>> groups = {
      {"android", {"adreno", "mali", "xclipse", "powervr"}},
      {"desktop", {"nvidia", "amd", "intel", "apple"}},
      {"all",
       {"nvidia", "amd", "intel", "apple", "adreno", "mali", "xclipse", "powervr", "videocore",
        "cpu"}}};
  return groups;
}

/// The largest shape of at most 16 rows and columns and 32 bytes of depth, which divides every
/// block of the tables. Failing that the smallest, such as Adreno's 64x64x16.
MatrixShape chooseShape(llvm::ArrayRef<MatrixShape> shapes, int64_t operandBytes) {
  return std::ranges::max(shapes, {}, [&](const MatrixShape &shape) {
    auto [rows, columns, depth] = shape;
    bool isSmall = std::max(rows, columns) <= 16 && depth * operandBytes <= 32;
    return (isSmall ? 1 : -1) * rows * columns * depth;
  });
}

std::vector<base::DotAttr> listDots(mlir::MLIRContext *context, const Profile &profile) {
  std::vector<base::DotAttr> dots;
  auto addMatrix = [&](llvm::ArrayRef<MatrixShape> shapes, mlir::Type operand, mlir::Type sum) {
    if (shapes.empty() || !profile.has(CooperativeMatrix) || !profile.has(SubgroupBasic))
      return;
    auto [rows, columns, depth] = chooseShape(shapes, operand.getIntOrFloatBitWidth() / 8);
    // Intel's units take one column for each lane, and wider subgroups leave too few registers.
    bool isNarrow = rows <= getFamily(profile.family).matrixRows && profile.family == "intel" &&
                    profile.has(SubgroupSizeControl) && columns >= 8;
    dots.push_back(base::DotAttr::get(context, operand, sum, rows, columns, depth,
                                      isNarrow ? std::min(columns, profile.subgroupSize)
                                               : profile.subgroupSize));
  };
  mlir::Builder types(context);
  if (profile.has(Float16))
    addMatrix(profile.matrices, types.getF16Type(), types.getF32Type());
  // Few rows, and sums that are scaled by blocks, need the dot product in any case.
  if (profile.has(IntegerDotProduct)) {
    dots.push_back(base::DotAttr::get(context, types.getI8Type(), types.getI32Type(), 1, 1, 4, 1));
    addMatrix(profile.byteMatrices, types.getI8Type(), types.getI32Type());
  }
  return dots;
}

std::vector<Quirk> listQuirks(const Family &family, const Profile &profile) {
  std::vector<Quirk> quirks;
  if (family.simd)
    quirks.push_back(Quirk::Simd);
  if (family.runsOnLavapipe || getFamily(profile.family).simd)
    quirks.push_back(Quirk::LoopLimit);
  return quirks;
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
  llvm::append_range(known, llvm::make_first_range(getGroups()));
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

base::TargetAttr createTarget(mlir::MLIRContext *context, const Family *family,
                              const Profile &profile) {
  // On a CPU, the bounds checks of descriptors cost more than the loads.
  bool addresses = family->simd && profile.has(Int64) && profile.has(BufferDeviceAddress);
  std::vector<int64_t> widths;
  if (profile.subgroupSize != 0)
    widths.push_back(profile.subgroupSize);
  std::vector<base::DotAttr> dots = listDots(context, profile);
  for (base::DotAttr dot : dots)
    if (dot.getLanes() > 1 && !llvm::is_contained(widths, dot.getLanes()))
      widths.push_back(dot.getLanes());
  return base::TargetAttr::get(context, family->name, widths, profile.workgroupSize,
                               profile.sharedBytes, profile.storageBuffers, profile.bindingBytes,
                               addresses, family->registers, family->cores, profile.features, dots,
                               listQuirks(*family, profile));
}

} // namespace

std::string getProfilePath(const std::string &name) {
  std::string device = splitTarget(name).second;
  return hasTable(device) || getGroups().contains(device) || device == "native" ? "" : device;
}

base::TargetAttr resolveTarget(mlir::MLIRContext *context, const std::string &name,
                               const NativeProfile &nativeProfile) {
  auto [prefix, device] = splitTarget(name);
  bool mixed = !prefix.empty();
  if (getGroups().contains(device))
    refuse("'{0}' is a group of families, but one device or family is needed here", device);
  Profile profile = findProfile(device, nativeProfile);
  const Family *family = &getFamily(mixed ? prefix : profile.family);
  bool fitsSimd = profile.has(SubgroupBasic) && profile.has(SubgroupShuffle) &&
                  llvm::isPowerOf2_64(profile.subgroupSize) &&
                  profile.subgroupSize * 4 <= kMaxOverreadBytes;
  if (family->simd && !fitsSimd && mixed)
    refuse("the '{0}' family needs subgroups of at most 16 lanes with shuffles, which '{1}' lacks",
           prefix, device);
  if (family->simd && !fitsSimd)
    family = &getFamily("portable");
  return createTarget(context, family, profile);
}

std::vector<std::string> expandGroups(const std::vector<std::string> &names) {
  std::vector<std::string> expanded;
  bool needsPortable = false;
  for (const std::string &name : names) {
    auto group = getGroups().find(name);
    // The cpu family cannot do without features.
    needsPortable = needsPortable || group != getGroups().end() || name == "cpu";
    if (group == getGroups().end()) {
      expanded.push_back(name);
      continue;
    }
    for (const std::string &family : group->second)
      if (!llvm::is_contained(expanded, family))
        expanded.push_back(family);
  }
  if (needsPortable && !llvm::is_contained(expanded, "portable"))
    expanded.emplace_back("portable");
  return expanded;
}

std::vector<Tiers> resolveTiers(mlir::MLIRContext *context, const std::vector<std::string> &names,
                                const NativeProfile &nativeProfile, bool roundsToHalves) {
  std::vector<std::string> expanded = expandGroups(names);
  std::vector<Tiers> all;
  for (const std::string &name : expanded) {
    base::TargetAttr plain = resolveTarget(context, name, nativeProfile);
    Tiers &tiers = all.emplace_back();
    if (hasTable(name) && name != "portable")
      tiers.tunedAs = plain;
    if (!tiers.tunedAs || plain.has(Quirk::Simd)) {
      tiers.targets = {plain};
      continue;
    }
    for (const Profile &profile : listTierProfiles(name, roundsToHalves))
      tiers.targets.push_back(createTarget(context, &getFamily(name), profile));
    // Many phones have no feature at all, so within a group they keep their own tiles even then.
    bool isPhone = plain.getSharedBytes() == Profile().sharedBytes;
    if (!llvm::is_contained(isPhone ? names : expanded, "portable"))
      tiers.targets.push_back(createTarget(context, &getFamily(name), Profile()));
  }
  return all;
}

} // namespace modelc
