// Each mode changes a result that is right without it, and leaves alone what a kernel forbids. The
// kernels are written by hand, because the compiler's are meant to withstand all this.

#include "../runtime/Harness.h"
#include "Liberties.h"
#include "vulkan/Device.h"

#include <cmath>

namespace modelc::test {

namespace {

using schema::BufferKind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct RoughModes {
  explicit RoughModes(const char *names) : modes("MODELC_ROUGH", names) {}

  ScopedVariable modes;
  ScopedVariable driver{"VK_DRIVER_FILES", MODELC_ROUGH_MANIFEST};
};

/// `body` makes the float %result from %x and %y.
schema::KernelT floatKernel(const std::string &body, const Declarations &declarations = {}) {
  return makeKernel(R"(
    %xBits = OpLoad %uint %p0
    %yBits = OpLoad %uint %p1
    %x = OpBitcast %float %xBits
    %y = OpBitcast %float %yBits
    )" + body + R"(
    %resultBits = OpBitcast %uint %result
    OpStore %p2 %resultBits)",
                    3, 1, /*usesAddresses=*/false, declarations);
}

BundleBuilder modelOf(const schema::KernelT &kernel, size_t count) {
  BundleBuilder m;
  Size n = m.constant(static_cast<int64_t>(count));
  uint32_t x = m.tensor(BufferKind::Input, "x", {n}, count);
  uint32_t y = m.tensor(BufferKind::Input, "y", {n}, count);
  uint32_t result = m.tensor(BufferKind::Output, "result", {n}, count);
  m.setSteps({m.segment({{m.dispatch(kernel, n, {x, y, result})}})});
  return m;
}

/// `y` is padded with zeros.
Floats run(const char *modes, const schema::KernelT &kernel, const Floats &x, Floats y = {}) {
  RoughModes rough(modes);
  EXPECT_EQ(validate(rough::roughen(kernel.spirv)), "");
  y.resize(x.size());
  return TestSession(modelOf(kernel, x.size())).run<float>({tensorOf("x", x), tensorOf("y", y)});
}

schema::KernelT functionKernel(const std::string &name) {
  return floatKernel("%result = OpExtInst %float %glsl " + name + " %x");
}

Floats ramp(float first, float step, size_t count = 1000) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = first + step * static_cast<float>(i);
  return values;
}

/// Expects every error within `allowed` units in the last place, and some of them in each direction
/// beyond `share` of that.
void expectErrors(const Floats &x, const Floats &results, double (*exact)(double),
                  double (*allowed)(double), double share) {
  double least = 0, most = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    double wanted = exact(x[i]), unit = std::ldexp(1.0, std::ilogb(wanted) - 23);
    double error = (results[i] - wanted) / unit / allowed(x[i]);
    least = std::min(least, error);
    most = std::max(most, error);
  }
  for (double worst : {-least, most}) {
    EXPECT_GT(worst, share);
    EXPECT_LE(worst, 1);
  }
}

TEST(Rough, DividesByTheReciprocal) {
  schema::KernelT kernel = floatKernel("%result = OpFDiv %float %x %y");
  EXPECT_EQ(run("", kernel, {41, 3e38}, {41, 3e38}), (Floats{1, 1}));
  EXPECT_EQ(run("div", kernel, {41, 3e38}, {41, 3e38}), (Floats{1 - 0x1p-24, 0}));
}

TEST(Rough, FusesUnlessAKernelForbidsIt) {
  // x * x is 1 + 2^-11 + 2^-24, and its rounding drops the last term.
  const Floats x = {1 + 0x1p-12}, y = {-1 - 0x1p-11}, fused = {0x1p-24}, separate = {0};
  const std::string body = "%square = OpFMul %float %x %x\n%result = OpFAdd %float %square %y";
  EXPECT_EQ(run("", floatKernel(body), x, y), separate);
  EXPECT_EQ(run("fma", floatKernel(body), x, y), fused);
  EXPECT_EQ(run("fma", floatKernel("%result = OpExtInst %float %glsl Fma %x %x %y"), x, y), fused);
  for (std::string value : {"%square", "%result"})
    EXPECT_EQ(
        run("fma", floatKernel(body, {.modes = "OpDecorate " + value + " NoContraction"}), x, y),
        separate);
}

TEST(Rough, SkewsRootsWithinTheirLimits) {
  const Floats x = ramp(1, 1);
  EXPECT_EQ(run("", functionKernel("Sqrt"), {49}), Floats{7});
  expectErrors(
      x, run("sqrt", functionKernel("Sqrt"), x), [](double v) { return std::sqrt(v); },
      [](double) { return 2.5; }, 0.8);
  expectErrors(
      x, run("sqrt", functionKernel("InverseSqrt"), x), [](double v) { return 1 / std::sqrt(v); },
      [](double) { return 2.0; }, 0.6);
}

TEST(Rough, SkewsExponentialsWithinTheirLimit) {
  const Floats x = ramp(-86, 0.1743);
  expectErrors(
      x, run("exp", functionKernel("Exp"), x), [](double v) { return std::exp(v); },
      [](double v) { return 3 + 2 * std::abs(v); }, 0.95);
  EXPECT_EQ(run("exp", functionKernel("Exp"), {0, -1e30, 1e30}), (Floats{1, 0, kInfinity}));
}

TEST(Rough, AssumesFiniteArgumentsAndResults) {
  EXPECT_EQ(run("", functionKernel("Exp"), {-kInfinity}), Floats{0});
  EXPECT_TRUE(std::isnan(run("finite", functionKernel("Exp"), {-kInfinity})[0]));
  EXPECT_TRUE(std::isnan(run("", functionKernel("Sqrt"), {-4})[0]));
  EXPECT_EQ(run("finite", functionKernel("Sqrt"), {-4}), Floats{2});
}

TEST(Rough, SaturatesConversionsToIntegers) {
  schema::KernelT kernel =
      floatKernel("%whole = OpConvertFToS %uint %x\n%result = OpConvertSToF %float %whole");
  const Floats x = {-2.5, 1e20, -1e20, std::nanf("")};
  EXPECT_EQ(run("cvt", kernel, x), (Floats{-2, 0x1p31, -0x1p31, 0}));
  EXPECT_NE(run("", kernel, x), run("cvt", kernel, x));
}

/// To fp16 and back. `mode` is an execution mode for that width.
schema::KernelT halfKernel(const std::string &mode = "") {
  Declarations declarations = {.capabilities = "OpCapability Float16\n",
                               .types = "%half = OpTypeFloat 16"};
  if (!mode.empty()) {
    declarations.capabilities +=
        "OpCapability " + mode + "\nOpExtension \"SPV_KHR_float_controls\"";
    declarations.modes = "OpExecutionMode %main " + mode + " 16";
  }
  return floatKernel("%narrow = OpFConvert %half %x\n%result = OpFConvert %float %narrow",
                     declarations);
}

schema::KernelT packKernel() {
  return floatKernel(R"(
    %pair = OpCompositeConstruct %float2 %x %y
    %packed = OpExtInst %uint %glsl PackHalf2x16 %pair
    %unpacked = OpExtInst %float2 %glsl UnpackHalf2x16 %packed
    %result = OpCompositeExtract %float %unpacked 0)",
                     {.types = "%float2 = OpTypeVector %float 2"});
}

TEST(Rough, FlushesSubnormalHalvesUnlessAKernelForbidsIt) {
  const Floats x = {0x1p-15, -0x1p-24, 0x1p-14}, flushed = {0, 0, 0x1p-14};
  for (const schema::KernelT &kernel : {halfKernel(), packKernel()}) {
    EXPECT_EQ(run("nocontrols", kernel, x), x);
    EXPECT_EQ(run("nocontrols,half", kernel, x), flushed);
  }
  EXPECT_EQ(run("half", halfKernel("DenormPreserve"), x), x);
}

TEST(Rough, TruncatesToHalvesUnlessAKernelForbidsIt) {
  const Floats x = {2049.5, -2049.5, 0x1.Cp-24, 7e4, kInfinity};
  const Floats nearest = {2050, -2050, 0x1p-23, kInfinity, kInfinity};
  for (const schema::KernelT &kernel : {halfKernel(), packKernel()}) {
    EXPECT_EQ(run("nocontrols", kernel, x), nearest);
    EXPECT_EQ(run("nocontrols,trunc", kernel, x), (Floats{2048, -2048, 0x1p-24, 65504, kInfinity}));
  }
  EXPECT_EQ(run("trunc", halfKernel("RoundingModeRTE"), x), nearest);
}

TEST(Rough, RespectsTheModesThatTheRuntimeAdds) {
  EXPECT_EQ(run("half,trunc", halfKernel(), {2049.5, 0x1p-24}), (Floats{2050, 0x1p-24}));
  EXPECT_EQ(run("half", packKernel(), {0x1p-24}), Floats{0x1p-24});
}

TEST(Rough, ReversesThreadsAndWorkgroups) {
  ScopedVariable oneCore("LP_NUM_THREADS", "1");
  // Each thread takes the next number from a counter.
  schema::KernelT kernel = floatKernel(R"(
    %counter = OpAccessChain %toWord %b1 %zero %zero
    %ticket = OpAtomicIAdd %uint %counter %one %zero %one
    %result = OpConvertUToF %float %ticket)",
                                       {.types = "%one = OpConstant %uint 1"});
  EXPECT_EQ(run("", kernel, Floats(8)), (Floats{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(run("reverse", kernel, Floats(8)), (Floats{3, 2, 1, 0, 7, 6, 5, 4}));
  EXPECT_EQ(run("groups", kernel, Floats(8)), (Floats{4, 5, 6, 7, 0, 1, 2, 3}));
}

TEST(Rough, FillsSharedMemoryWithNans) {
  // The second workgroup would find what the first one left.
  ScopedVariable oneCore("LP_NUM_THREADS", "1");
  schema::KernelT kernel = floatKernel(R"(
    %index = OpConvertFToU %uint %x
    %slot = OpAccessChain %toShared %shared %index
    %result = OpLoad %float %slot
    OpStore %slot %x)",
                                       {.types = R"(
    %length = OpConstant %uint 7
    %Shared = OpTypeArray %float %length
    %toArray = OpTypePointer Workgroup %Shared
    %toShared = OpTypePointer Workgroup %float
    %shared = OpVariable %toArray Workgroup)"});
  const Floats x = {0, 1, 2, 6, 3, 4, 5, 6};
  EXPECT_EQ(run("", kernel, x).back(), 6);
  for (float value : run("shared", kernel, x))
    EXPECT_TRUE(std::isnan(value));
}

TEST(Rough, HidesFloatControls) {
  schema::KernelT kernel = floatKernel("%result = OpFMul %float %x %nothing",
                                       {.types = "%nothing = OpConstant %float 0"});
  EXPECT_TRUE(std::isnan(run("", kernel, {kInfinity})[0]));
  EXPECT_EQ(run("nocontrols", kernel, {kInfinity}), Floats{0});
}

TEST(Rough, ShowsNonCoherentMemoryOnlyWhenItIsInvalidated) {
  RoughModes rough("memory");
  TestSession session(sumModel());
  auto &device = *reinterpret_cast<runtime::Device *>(session.device.get());
  EXPECT_TRUE(device.usesStaging());
  auto addTo = [&](float x) {
    return session.run<float>({tensorOf("x", Floats{x}), tensorOf("y", Floats{1})})[0];
  };
  EXPECT_EQ(addTo(1), 102);
  device.vk.vkInvalidateMappedMemoryRanges = [](VkDevice, uint32_t, const VkMappedMemoryRange *) {
    return VK_SUCCESS;
  };
  EXPECT_EQ(addTo(5), 102);
}

TEST(Rough, PosesAsNvidia) {
  RoughModes rough("nvidia");
  TestSession session(sumModel());
  const modelc_device_info &info = *modelc_device_get_info(session.device.get());
  EXPECT_EQ(info.vendor_id, 0x10DEU);
  EXPECT_EQ(info.kind, MODELC_DEVICE_KIND_DISCRETE);
  EXPECT_EQ(info.shared_memory_bytes, 48U << 10);
}

} // namespace

} // namespace modelc::test
