// An entry that reads a state takes its bounds from the entry that writes it, and the writer takes
// its layout from the reader. So whichever comes first is imported a second time.
#include "compiler/Driver/Entries.h"

#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Support/RangeRefusal.h"
#include "compiler/Support/StateStorage.h"
#include "compiler/Support/Text.h"

using namespace mlir;

namespace modelc {
namespace {

struct Entry {
  const EntrySource *source;
  InputOverrides inputs;
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<GraphState> graph;
  std::vector<std::string> returned;
};

void markSharedStates(ModuleOp module) {
  llvm::MapVector<Attribute, SmallVector<BlockArgument>> uses;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    for (BlockArgument argument : function.getArguments())
      if (auto state = function.getArgAttrOfType<DictionaryAttr>(argument.getArgNumber(),
                                                                 graph::kStateAttribute))
        uses[state.get("name")].push_back(argument);
  for (const SmallVector<BlockArgument> &arguments : llvm::make_second_range(uses))
    for (BlockArgument argument :
         ArrayRef(arguments).take_front(arguments.size() > 1 ? SIZE_MAX : 0)) {
      auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
      NamedAttrList state(function.getArgAttrOfType<DictionaryAttr>(argument.getArgNumber(),
                                                                    graph::kStateAttribute));
      state.set(kStateIsShared, UnitAttr::get(module.getContext()));
      function.setArgAttr(argument.getArgNumber(), graph::kStateAttribute,
                          state.getDictionary(module.getContext()));
    }
}

class Importer {
public:
  Importer(MLIRContext &context, const BundleSource &source, const ImportOptions &options,
           WeightStore &weights)
      : context(context), options(options), weights(weights) {
    shared.isAlone = source.entries.size() == 1;
    for (const EntrySource &each : source.entries)
      entries.push_back({&each, options.inputs});
  }

  ImportedEntries run() {
    importAll();
    if (shared.lackedOutput) {
      shared.states.clear();
      importAll();
    }
    for (Entry &entry : entries)
      if (llvm::any_of(llvm::make_second_range(shared.states), [&](const auto &state) {
            return llvm::is_contained(entry.returned, state.output);
          }))
        import(entry);
    ImportedEntries joined = join();
    shared.refuseUnusedFlags(options.inputs, joined.graph->boundedNames);
    return joined;
  }

private:
  void importAll() {
    for (size_t index = 0; index < entries.size();) {
      try {
        import(entries[index]);
        ++index;
      } catch (const SplitEntry &split) {
        Entry other{entries[index].source, entries[index].inputs};
        entries[index].inputs.condition = {split.input, true};
        other.inputs.condition = {split.input, false};
        entries.insert(entries.begin() + static_cast<ptrdiff_t>(index) + 1, std::move(other));
      }
    }
  }

  void import(Entry &entry) {
    InputOverrides inputs = entry.inputs;
    inputs.shared = &shared;
    while (true) {
      try {
        return importOnce(entry, inputs);
      } catch (const ImportAgain &again) {
        inputs.stateSizes = again.sizes;
      } catch (const RangeRefusal &refusal) {
        throw RangeRefusal(prefixProblems(entry.source->label, refusal.what()));
      } catch (const Refusal &refusal) {
        throw Refusal(prefixProblems(entry.source->label, refusal.what()));
      }
    }
  }

  void importOnce(Entry &entry, const InputOverrides &inputs) {
    entry.module = ModuleOp::create(UnknownLoc::get(&context));
    entry.graph = std::make_unique<GraphState>(*entry.module, weights);
    entry.graph->hasFloat64 = options.hasFloat64;
    entry.graph->isGenerous = options.isGenerous;
    Builder builder(*entry.graph);
    files.merge(entry.source->import(builder, inputs));
    entry.graph->finish();
    entry.returned = shared.returned;
  }

  ImportedEntries join() {
    ImportedEntries all{std::move(entries[0].module), {}, std::move(entries[0].graph), files};
    for (Entry &entry : entries) {
      const auto &condition = entry.inputs.condition;
      all.names.push_back(
          {entry.source->name, condition && condition->second ? condition->first : ""});
      if (!entry.graph)
        continue;
      GraphState &own = *entry.graph, &first = *all.graph;
      own.function.setSymName("main" + std::to_string(all.names.size()));
      own.function->moveBefore(all.module->getBody(), all.module->getBody()->end());
      for (const std::string &note : own.notes)
        Builder(first).note(note);
      first.checked.merge(own.checked);
      first.boundedNames.merge(own.boundedNames);
      first.firstDefaults.merge(own.firstDefaults);
      first.otherDefaults.merge(own.otherDefaults);
      first.hasDefaultLength = first.hasDefaultLength || own.hasDefaultLength;
    }
    markSharedStates(*all.module);
    return all;
  }

  MLIRContext &context;
  const ImportOptions &options;
  WeightStore &weights;
  SharedPorts shared;
  std::vector<Entry> entries;
  std::set<std::string> files;
};

} // namespace

ImportedEntries importEntries(MLIRContext &context, const BundleSource &source,
                              const ImportOptions &options, WeightStore &weights) {
  return Importer(context, source, options, weights).run();
}

} // namespace modelc
