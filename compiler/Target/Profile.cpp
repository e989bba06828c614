#include "compiler/Target/Profile.h"

#include "compiler/Support/Error.h"
#include "compiler/Support/Suggestion.h"
#include "compiler/Support/Text.h"
#include "compiler/Target/TileTables.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace modelc {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

/// No side of a matrix, and no subgroup, is larger.
constexpr int64_t kMaxCount = 1024;

Names listFeatures() {
  Names names;
  for (int number = 0; number <= static_cast<int>(Feature::Last); ++number)
    names.emplace_back(getName(static_cast<Feature>(number)));
  return names;
}

Names listFamilies() {
  Names names;
  for (const Family &family : getFamilies())
    names.emplace_back(family.name);
  return names;
}

std::string readName(const Json &value, std::string_view kind, const Names &known) {
  if (!value.is_string())
    refuse("a {0} must be a string", kind);
  auto name = value.get<std::string>();
  if (!llvm::is_contained(known, name))
    refuse("unknown {0} '{1}'\n  note: a {0} is one of {2}{3}", kind, name, llvm::join(known, ", "),
           suggestName(name, known));
  return name;
}

int64_t readCount(const Json &value, std::string_view what) {
  double number = value.is_number() ? value.get<double>() : -1;
  if (number < 0 || number != std::floor(number))
    refuse("'{0}' must be a whole number", what);
  return static_cast<int64_t>(std::min(number, 0x1p62));
}

const Json &getField(const Json &root, const char *key) {
  if (!root.contains(key))
    refuse("it has no '{0}'", key);
  return root[key];
}

const Json &asList(const Json &value, std::string_view what) {
  if (!value.is_array())
    refuse("'{0}' must be a list", what);
  return value;
}

/// Later releases may add fields, so only one that looks like a missing field is a mistake.
void refuseMisspeltFields(const Json &root) {
  Names known = {"version",
                 "family",
                 "subgroup_size",
                 "max_workgroup_size",
                 "shared_memory_bytes",
                 "storage_buffers",
                 "binding_bytes",
                 "features",
                 "matrices",
                 "int8_matrices"};
  for (const std::string &key : known)
    for (const auto &field : root.items())
      if (std::string note = suggestName(field.key(), {key});
          !note.empty() && !root.contains(key) && !llvm::is_contained(known, field.key()))
        refuse("unknown field '{0}'{1}", field.key(), note);
}

std::vector<MatrixShape> readMatrices(const Json &root, const std::string &key,
                                      int64_t subgroupSize) {
  std::vector<MatrixShape> shapes;
  if (!root.contains(key))
    return shapes;
  for (const Json &sizes : asList(root[key], key)) {
    std::vector<int64_t> sides;
    for (const Json &size : asList(sizes, key + "[]"))
      sides.push_back(readCount(size, key + "[][]"));
    auto isSide = [](int64_t side) { return side >= 1 && side <= kMaxCount; };
    if (sides.size() != 3 || !llvm::all_of(sides, isSide) || subgroupSize == 0)
      refuse("a matrix needs three sizes and a subgroup size");
    shapes.push_back({sides[0], sides[1], sides[2]});
  }
  return shapes;
}

Profile readProfile(const Json &root) {
  if (!root.is_object())
    refuse("it is not a JSON object");
  refuseMisspeltFields(root);
  auto count = [&](const char *key) { return readCount(getField(root, key), key); };
  if (count("version") != 1)
    refuse("it is of version {0}, but this compiler reads version 1", count("version"));
  auto limit = [&](const char *key, int64_t least) {
    if (count(key) < least)
      refuse("it has limits below those that Vulkan guarantees: '{0}' is at least {1}", key, least);
    return count(key);
  };
  Profile least;
  Profile profile{.family = readName(getField(root, "family"), "family", listFamilies()),
                  .subgroupSize = count("subgroup_size"),
                  .workgroupSize = limit("max_workgroup_size", least.workgroupSize),
                  .sharedBytes = limit("shared_memory_bytes", least.sharedBytes),
                  .storageBuffers = limit("storage_buffers", least.storageBuffers),
                  .bindingBytes = limit("binding_bytes", least.bindingBytes)};
  if (profile.subgroupSize > kMaxCount || llvm::popcount<uint64_t>(profile.subgroupSize) > 1)
    refuse("'subgroup_size' must be a power of two up to {0}, or 0 if it is not known", kMaxCount);
  for (const Json &feature : asList(getField(root, "features"), "features"))
    profile.features.push_back(*findByName<Feature>(readName(feature, "feature", listFeatures())));
  profile.matrices = readMatrices(root, "matrices", profile.subgroupSize);
  profile.byteMatrices = readMatrices(root, "int8_matrices", profile.subgroupSize);
  return profile;
}

} // namespace

Profile parseProfile(std::string_view content, const std::string &source) {
  try {
    return readProfile(Json::parse(decodeText(content)));
  } catch (const std::exception &error) {
    refuse("'{0}' is not a device profile: {1}", source, error.what());
  }
}

} // namespace modelc
