#include "compiler/Codegen/Spirv/Capabilities.h"

#include "compiler/Codegen/Spirv/Spirv.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVTypes.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

// The interfaces alone, without the op classes that SPIRVOps.h would bring.
#include "mlir/Dialect/SPIRV/IR/SPIRVAvailability.h.inc"

using namespace mlir;

namespace modelc {
namespace {

using spirv::Capability;
using spirv::Extension;

/// What a feature of the device lets a kernel declare.
struct Permission {
  Feature feature;
  Capability capability;
  std::optional<Extension> extension = std::nullopt;
};

constexpr Permission kPermissions[] = {
    {Feature::Int64, Capability::Int64},
    {Feature::BufferDeviceAddress, Capability::PhysicalStorageBufferAddresses,
     Extension::SPV_KHR_physical_storage_buffer},
    {Feature::SubgroupBasic, Capability::GroupNonUniform},
    {Feature::SubgroupArithmetic, Capability::GroupNonUniformArithmetic},
    {Feature::SubgroupShuffle, Capability::GroupNonUniformShuffle},
    {Feature::Float64, Capability::Float64},
    {Feature::Float16, Capability::Float16},
    {Feature::Storage16, Capability::StorageBuffer16BitAccess, Extension::SPV_KHR_16bit_storage},
    {Feature::IntegerDotProduct, Capability::DotProduct, Extension::SPV_KHR_integer_dot_product},
    {Feature::IntegerDotProduct, Capability::DotProductInput4x8BitPacked},
    {Feature::CooperativeMatrix, Capability::CooperativeMatrixKHR,
     Extension::SPV_KHR_cooperative_matrix},
    {Feature::CooperativeMatrix, Capability::Int8},
    {Feature::CooperativeMatrix, Capability::VulkanMemoryModel,
     Extension::SPV_KHR_vulkan_memory_model}};

/// No program requires a feature for these. Every device has the first, and the runtime builds a
/// kernel with the second only where it can.
constexpr Capability kFreeCapabilities[] = {Capability::SampledBuffer,
                                            Capability::StorageImageWriteWithoutFormat};

bool allows(base::TargetAttr target, const Permission &permission) {
  Feature feature = permission.feature;
  // Only addresses are 64-bit integers: see EmulateInt64.cpp.
  if (feature == Feature::Int64 || feature == Feature::BufferDeviceAddress)
    return target.getDeviceAddresses();
  if (target.has(Quirk::Simd) &&
      (feature == Feature::SubgroupBasic || feature == Feature::SubgroupShuffle))
    return true;
  return target.has(feature);
}

spirv::VerCapExtAttr declare(MLIRContext *context, spirv::Version version,
                             ArrayRef<Permission> permissions, ArrayRef<Capability> free) {
  SmallVector<Capability> capabilities = {Capability::Shader};
  llvm::append_range(capabilities, free);
  SmallVector<Extension> extensions = {Extension::SPV_KHR_storage_buffer_storage_class};
  for (const Permission &permission : permissions) {
    capabilities.push_back(permission.capability);
    if (permission.extension)
      extensions.push_back(*permission.extension);
  }
  return spirv::VerCapExtAttr::get(version, capabilities, extensions, context);
}

SmallVector<Permission> listPermissions(base::TargetAttr target) {
  return llvm::filter_to_vector(kPermissions,
                                [&](const Permission &p) { return allows(target, p); });
}

} // namespace

spirv::TargetEnvAttr allowCapabilities(base::TargetAttr target) {
  MLIRContext *context = target.getContext();
  // MLIR ties some extensions to the version that adopted them. SPIRV-Tools validates for 1.3.
  return spirv::TargetEnvAttr::get(
      declare(context, spirv::Version::V_1_6, listPermissions(target), kFreeCapabilities),
      spirv::getDefaultResourceLimits(context));
}

void declareCapabilities(Operation *module, base::TargetAttr target) {
  SmallVector<Permission> permissions = listPermissions(target);
  DenseSet<Capability> used;
  DenseSet<Type> types;
  auto add = [&](ArrayRef<ArrayRef<Capability>> needs) {
    for (ArrayRef<Capability> choices : needs)
      used.insert_range(choices);
  };
  module->walk([&](Operation *op) {
    if (auto query = dyn_cast<spirv::QueryCapabilityInterface>(op))
      add(query.getCapabilities());
    if (auto name = op->getAttrOfType<StringAttr>("built_in");
        name && name.strref().contains("Subgroup"))
      used.insert(Capability::GroupNonUniform);
    if (op->getName().getStringRef() == "spirv.ImageWrite")
      used.insert(Capability::StorageImageWriteWithoutFormat);
    types.insert_range(op->getResultTypes());
  });
  for (Type type : types) {
    SmallVector<ArrayRef<Capability>> needs;
    cast<spirv::SPIRVType>(type).getCapabilities(needs);
    add(needs);
  }
  llvm::erase_if(permissions, [&](const Permission &p) { return !used.contains(p.capability); });
  auto free = llvm::filter_to_vector(kFreeCapabilities,
                                     [&](Capability each) { return used.contains(each); });
  module->setAttr("vce_triple",
                  declare(module->getContext(), spirv::Version::V_1_3, permissions, free));
  llvm::SetVector<StringRef> features;
  for (const Permission &permission : permissions)
    features.insert(getName(permission.feature));
  module->setAttr(kFeaturesAttribute, Builder(module).getStrArrayAttr(features.getArrayRef()));
}

} // namespace modelc
