// An entry that reads a state takes its bounds from the entry that writes it, and the writer takes
// its layout from the reader. So whichever comes first is imported a second time.
#include "compiler/Driver/Entries.h"

#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Builder/Sizes/LooseSizes.h"
#include "compiler/Support/RangeRefusal.h"
#include "compiler/Support/SizeNames.h"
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
  /// The symbol whose value of 1 the next entry serves, or empty.
  std::string sizeNotOne;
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
    for (const EntrySource &each : source.entries) {
      entries.push_back({&each, options.inputs});
      if (options.isGenerous)
        entries.back().inputs.looseSizes.emplace();
    }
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
    for (size_t index = entries.size(); options.splitsRanks && index-- > 0;)
      splitByRank(index);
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

  /// If either half cannot be built, the entry stays as it is, and refuses the other's sizes.
  void splitByRank(size_t index) {
    const Entry &whole = entries[index];
    const std::string &size = whole.graph->rankDecider;
    if (size.empty() || size != getDeclaredName(size) || whole.inputs.condition)
      return;
    Entry many{whole.source, whole.inputs}, one{whole.source, whole.inputs};
    many.sizeNotOne = size;
    one.inputs.ranges[size] = {1, 1};
    try {
      import(many);
      import(one);
    } catch (const Refusal &) {
      return;
    }
    entries[index] = std::move(many);
    entries.insert(entries.begin() + static_cast<ptrdiff_t>(index) + 1, std::move(one));
  }

  /// Goes on until an import ties no more sizes.
  void importAndTie(Entry &entry, InputOverrides &inputs) {
    while (inputs.looseSizes) {
      try {
        importOnce(entry, inputs);
        if (!adoptTies(entry, inputs))
          return;
      } catch (const AllSizesTied &) {
        inputs.looseSizes.reset();
      } catch (const Refusal &) {
        if (entry.graph->looseSizes.empty())
          throw;
        // The names may say what the graph's own shapes do not.
        if (!adoptTies(entry, inputs))
          inputs.looseSizes.reset();
      }
    }
    importOnce(entry, inputs);
  }

  static bool adoptTies(const Entry &entry, InputOverrides &inputs) {
    bool isNew = false;
    for (const auto &[name, leader] : entry.graph->looseSizes)
      if (inputs.looseSizes)
        isNew |= std::exchange(inputs.looseSizes->try_emplace(name, name).first->second, leader) !=
                 leader;
    return isNew;
  }

  void import(Entry &entry) {
    InputOverrides inputs = entry.inputs;
    inputs.shared = &shared;
    while (true) {
      try {
        importAndTie(entry, inputs);
        entry.inputs.looseSizes = inputs.looseSizes;
        return;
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
    entry.graph->decidingInputs = options.decidingInputs;
    entry.graph->hasFloat64 = options.hasFloat64;
    entry.graph->isGenerous = options.isGenerous;
    entry.graph->rankDecider = entry.sizeNotOne;
    entry.graph->servesOneElsewhere = !entry.sizeNotOne.empty();
    Builder builder(*entry.graph);
    files.merge(entry.source->import(builder, inputs));
    entry.graph->finish();
    entry.returned = shared.returned;
  }

  ImportedEntries join() {
    ImportedEntries all{std::move(entries[0].module), {}, std::move(entries[0].graph), files};
    for (Entry &entry : entries) {
      const auto &condition = entry.inputs.condition;
      all.names.push_back({entry.source->name,
                           condition && condition->second ? condition->first : "",
                           entry.sizeNotOne});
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
