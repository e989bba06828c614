#include "TestKernels.h"

#include <gtest/gtest.h>

#include <sstream>

namespace modelc::test {

namespace {

constexpr const char *kPlainPreamble = R"(
  %glsl = OpExtInstImport "GLSL.std.450"
  OpMemoryModel Logical GLSL450
)";

constexpr const char *kAddressPreamble = R"(
  OpCapability PhysicalStorageBufferAddresses
  OpExtension "SPV_KHR_physical_storage_buffer"
  OpMemoryModel PhysicalStorageBuffer64 GLSL450
)";

constexpr const char *kEntryPoint = R"(
  OpEntryPoint GLCompute %main "main" %group %thread
  OpExecutionMode %main LocalSize 4 1 1
)";

constexpr const char *kInterface = R"(
  OpDecorate %group BuiltIn WorkgroupId
  OpDecorate %thread BuiltIn LocalInvocationIndex
  OpDecorate %words ArrayStride 4
  OpDecorate %Buffer Block
  OpMemberDecorate %Buffer 0 Offset 0
  OpDecorate %Push Block
  OpMemberDecorate %Push 0 Offset 0
  OpDecorate %Record Block
  OpMemberDecorate %Record 0 Offset 0
  OpDecorate %record DescriptorSet 0
  OpDecorate %record Binding 0
)";

constexpr const char *kTypes = R"(
  %void = OpTypeVoid
  %function = OpTypeFunction %void
  %bool = OpTypeBool
  %float = OpTypeFloat 32
  %uint = OpTypeInt 32 0
  %uint2 = OpTypeVector %uint 2
  %uint3 = OpTypeVector %uint 3
  %uint4 = OpTypeVector %uint 4
  %zero = OpConstant %uint 0
  %four = OpConstant %uint 4
  %words = OpTypeRuntimeArray %uint
  %Buffer = OpTypeStruct %words
  %Push = OpTypeStruct %uint
  %Record = OpTypeStruct %uint4
  %toBuffer = OpTypePointer StorageBuffer %Buffer
  %toWord = OpTypePointer StorageBuffer %uint
  %toPush = OpTypePointer PushConstant %Push
  %toBase = OpTypePointer PushConstant %uint
  %toRecord = OpTypePointer Uniform %Record
  %toFields = OpTypePointer Uniform %uint4
  %toGroup = OpTypePointer Input %uint3
  %toThread = OpTypePointer Input %uint
  %push = OpVariable %toPush PushConstant
  %record = OpVariable %toRecord Uniform
  %group = OpVariable %toGroup Input
  %thread = OpVariable %toThread Input
)";

constexpr const char *kAddressTypes = R"(
  %toPhysical = OpTypePointer PhysicalStorageBuffer %Buffer
  %toPhysicalWord = OpTypePointer PhysicalStorageBuffer %uint
)";

constexpr const char *kOpening = R"(
  %main = OpFunction %void None %function
  %entry = OpLabel
  %basePointer = OpAccessChain %toBase %push %zero
  %base = OpLoad %uint %basePointer
  %groupIds = OpLoad %uint3 %group
  %groupId = OpCompositeExtract %uint %groupIds 0
  %workgroup = OpIAdd %uint %groupId %base
  %first = OpIMul %uint %workgroup %four
  %lane = OpLoad %uint %thread
  %i = OpIAdd %uint %first %lane
  %fieldsPointer = OpAccessChain %toFields %record %zero
  %fields = OpLoad %uint4 %fieldsPointer
  %r0 = OpCompositeExtract %uint %fields 0
  %r1 = OpCompositeExtract %uint %fields 1
  %r2 = OpCompositeExtract %uint %fields 2
  %r3 = OpCompositeExtract %uint %fields 3
  %isInside = OpULessThan %bool %i %r0
  OpSelectionMerge %end None
  OpBranchConditional %isInside %body %end
  %body = OpLabel
)";

constexpr const char *kClosing = R"(
  OpBranch %end
  %end = OpLabel
  OpReturn
  OpFunctionEnd
)";

} // namespace

schema::KernelT makeKernel(const std::string &body, uint32_t bindingCount, uint32_t recordWords,
                           bool usesAddresses, const Declarations &declarations) {
  std::ostringstream decorations;
  std::ostringstream variables;
  std::ostringstream pointers;
  for (uint32_t index = 0; index < bindingCount; ++index) {
    decorations << "OpDecorate %b" << index << " DescriptorSet 0\nOpDecorate %b" << index
                << " Binding " << index + 1 << "\n";
    variables << "%b" << index << " = OpVariable %toBuffer StorageBuffer\n";
    pointers << "%p" << index << " = OpAccessChain %toWord %b" << index << " %zero %i\n";
  }
  std::ostringstream text;
  text << "OpCapability Shader\n"
       << declarations.capabilities << (usesAddresses ? kAddressPreamble : kPlainPreamble)
       << kEntryPoint << declarations.modes << kInterface << decorations.str() << kTypes
       << (usesAddresses ? kAddressTypes : "") << declarations.types << "\n"
       << variables.str() << kOpening << pointers.str() << body << kClosing;

  schema::KernelT kernel;
  kernel.name = "test_kernel";
  kernel.workgroup_size = kWorkgroupSize;
  kernel.binding_count = bindingCount;
  kernel.record_words = recordWords;
  kernel.spirv = assemble(text.str());
  EXPECT_EQ(validate(kernel.spirv), "");
  return kernel;
}

schema::KernelT copyKernel() {
  return makeKernel("%value = OpLoad %uint %p0\nOpStore %p1 %value", 2);
}

schema::KernelT addKernel() {
  return makeKernel(R"(
    %leftBits = OpLoad %uint %p0
    %rightBits = OpLoad %uint %p1
    %left = OpBitcast %float %leftBits
    %right = OpBitcast %float %rightBits
    %sum = OpFAdd %float %left %right
    %sumBits = OpBitcast %uint %sum
    OpStore %p2 %sumBits)",
                    3);
}

schema::KernelT incrementKernel() {
  return makeKernel("%old = OpLoad %uint %p0\n%new = OpIAdd %uint %old %r1\nOpStore %p0 %new", 1,
                    2);
}

schema::KernelT fillKernel() { return makeKernel("OpStore %p0 %r1", 1, 2); }

} // namespace modelc::test
