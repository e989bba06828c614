#include "compiler/Serialize/SpirvBinary.h"

#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Support/Error.h"
#include "dialects/Base/Base.h"

#include "mlir/IR/Threading.h"
#include "spirv-tools/optimizer.hpp"

using namespace mlir;

namespace modelc {
namespace {

constexpr spv_target_env kEnvironment = SPV_ENV_VULKAN_1_1;

/// An empty result comes with a `problem`.
std::vector<uint32_t> optimize(ArrayRef<uint32_t> words, std::string &problem) {
  if (words.empty()) {
    problem = "it has no binary form";
    return {};
  }
  auto report = [&](spv_message_level_t level, const char *, const spv_position_t &,
                    const char *message) {
    if (level <= SPV_MSG_ERROR)
      problem += message;
  };
  // The generators have already folded and shared what they could, so the full recipe would only
  // take longer. What is left is to turn MLIR's variables into SSA values and to tidy up.
  spvtools::Optimizer optimizer(kEnvironment);
  optimizer.SetMessageConsumer(report);
  optimizer.RegisterPass(spvtools::CreateLocalMultiStoreElimPass())
      .RegisterPass(spvtools::CreateAggressiveDCEPass())
      .RegisterPass(spvtools::CreateBlockMergePass())
      .RegisterPass(spvtools::CreateCompactIdsPass());
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);
  spvtools::SpirvTools validator(kEnvironment);
  validator.SetMessageConsumer(report);
  std::vector<uint32_t> binary;
  if (!optimizer.Run(words.data(), words.size(), &binary, options) || !validator.Validate(binary))
    return {};
  return binary;
}

} // namespace

std::vector<std::vector<uint32_t>> buildSpirvBinaries(ArrayRef<Operation *> modules) {
  if (modules.empty())
    return {};
  MLIRContext *context = modules[0]->getContext();
  std::vector<SmallVector<uint32_t, 0>> words(modules.size());
  parallelFor(context, 0, modules.size(), [&](size_t i) {
    if (failed(serializeSpirv(modules[i], words[i])))
      words[i].clear();
  });
  // The tiers of a family have most of their kernels in common.
  DenseMap<ArrayRef<uint32_t>, size_t> firsts;
  for (auto [i, own] : llvm::enumerate(words))
    firsts.try_emplace(own, i);
  std::vector<std::vector<uint32_t>> binaries(modules.size());
  std::vector<std::string> problems(modules.size());
  parallelFor(context, 0, modules.size(), [&](size_t i) {
    if (firsts.at(words[i]) == i)
      binaries[i] = optimize(words[i], problems[i]);
  });
  for (auto [module, own, binary, problem] : llvm::zip(modules, words, binaries, problems)) {
    binary = binaries[firsts.at(own)];
    if (binary.empty())
      refuse("{0}: its kernel is not valid, which is a fault in modelc: {1}",
             describeNode(module->getLoc()), problem);
  }
  return binaries;
}

std::string disassemble(const std::vector<uint32_t> &binary) {
  std::string text;
  spvtools::SpirvTools(kEnvironment)
      .Disassemble(binary, &text,
                   SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_NO_HEADER);
  return text;
}

SmallVector<Operation *> getSpirvModules(Operation *module) {
  return llvm::filter_to_vector(llvm::make_pointer_range(module->getRegion(0).front()),
                                isSpirvModule);
}

} // namespace modelc
