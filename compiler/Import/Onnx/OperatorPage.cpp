#include "compiler/Import/Onnx/OperatorPage.h"

#include "compiler/Import/Onnx/Operators.h"
#include "compiler/Import/Onnx/StandardFunctions.h"

#include "onnx/defs/schema.h"

namespace modelc::onnx_import {
namespace {

constexpr const char *kIntroduction = R"(# ONNX operators

`./dev run modelc-operators > docs/reference/operators.md` writes this page from the compiler's table of
handlers. [Adding an operator](../internals/adding-an-operator.md) says how to extend the table.

An operator is supported from the opset given up to opset {0}, with each opset's own meaning. One
marked "standard body" is built from the function that ONNX defines it by. A node with an attribute
or a type that cannot be built is refused by name.
[`node_refusals.txt`](../../test/e2e/node_refusals.txt) lists the cases of ONNX's node suite that are
refused, and [Limits of operators](operator-limits.md) says what holds beyond them.
)";

struct Support {
  std::optional<int64_t> since;
  bool hasHandler = false;
};

std::map<std::string, std::map<std::string, Support>> collectSupport() {
  std::map<std::string, std::map<std::string, Support>> domains;
  auto add = [](Support &support, int64_t since) {
    support.since = std::min(support.since.value_or(since), since);
  };
  for (const onnx::OpSchema &schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    Support &support = domains[schema.domain()][schema.Name()];
    if (hasStandardFunction(schema.domain(), schema.Name(), schema.SinceVersion()))
      add(support, schema.SinceVersion());
  }
  for (const Operator &op : getAllOperators()) {
    add(domains[op.domain][op.name], op.since);
    domains[op.domain][op.name].hasHandler = true;
  }
  return domains;
}

} // namespace

std::string writeOperatorPage() {
  std::string page = llvm::formatv(kIntroduction, getNewestOpset()), missing;
  for (const auto &[domain, operators] : collectSupport()) {
    std::string title = domain.empty() ? "ai.onnx" : domain;
    page += "\n## " + title + "\n\n| Operator | From opset |\n| --- | --- |\n";
    for (const auto &[name, support] : operators) {
      if (support.since)
        page += llvm::formatv("| {0} | {1}{2} |\n", name, *support.since,
                              support.hasHandler ? "" : ", standard body");
      else
        missing += llvm::formatv("| {0} | {1} | {2} |\n", name, title,
                                 findExclusion(domain, name).value_or("it has no handler"));
    }
  }
  return page + "\n## Refused\n\n| Operator | Domain | Reason |\n| --- | --- | --- |\n" + missing;
}

} // namespace modelc::onnx_import
