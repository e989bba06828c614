#ifndef MODELC_TRANSFORMS_PASSES_TD
#define MODELC_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

// In the order that Driver/Pipeline.cpp runs them. Each pass's file opens with its algorithm.

class GraphPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::modelc::graph::GraphDialect"];
}

def FirstRules : Option<"firstRules", "first-rules", "bool", "false",
                        "Decide as the first release did, so that its tuning files fit">;

def HoistSlices : GraphPass<"graph-hoist-slices"> {
  let summary = "Compute only those rows of a matmul that a slice keeps";
}

def FormIntegerProducts : GraphPass<"graph-form-integer-products"> {
  let summary = "Multiply 8-bit activations and weights four at a time, where the target can";
}

def ExpandDequantize : GraphPass<"graph-expand-dequantize"> {
  let summary = "Spell out each dequantisation, unless it is of a weight that can stay packed";
}

def InlineScales : GraphPass<"graph-inline-scales"> {
  let summary = "Let an integer product's epilogue combine its scales";
}

def MatchAttention : GraphPass<"graph-match-attention"> {
  let summary = "Make one op of a softmax between two products, however it was spelled";
  let options = [FirstRules];
}

def DropEmptyMasks : GraphPass<"graph-drop-empty-masks"> {
  let summary = "Remove a constant mask of attention that changes no score";
}

def FindSpans : GraphPass<"graph-find-spans"> {
  let summary = "Tell attention which keys its mask leaves each query, so that it can skip the rest";
}

def MergeSmallOps : GraphPass<"graph-merge-small-ops"> {
  let summary = "Compute many small, independent ops of one form as one op over their stack";
}

def HoistFromLoops : GraphPass<"graph-hoist-from-loops"> {
  let summary = "Do ahead of a loop, for all its trips at once, what no earlier trip affects";
}

def SinkViews : GraphPass<"graph-sink-views"> {
  let summary = "Keep elementwise work next to its producer, ahead of reshapes and transposes";
}

def FoldScales : GraphPass<"graph-fold-scales"> {
  let summary = "Move a batch norm, or any constant scale and shift, into weights and a bias";
}

def MergeProducts : GraphPass<"graph-merge-products"> {
  let summary = "Multiply a tensor by all of its weights at once";
}

def UseWinograd : GraphPass<"graph-use-winograd"> {
  let summary = "Compute deep 3x3 convolutions with fewer multiplications";
  let options = [FirstRules];
}

def SplitGathers : GraphPass<"graph-split-gathers"> {
  let summary = "Gather from a table above the binding limit one part at a time";
}

def FoldConstants : GraphPass<"graph-fold-constants"> {
  let summary = "Turn arithmetic on weights alone into lazy recipes";
}

def QuantizeWeights : GraphPass<"graph-quantize-weights"> {
  let summary = "Replace the weights of products and embeddings by codes and scales";
  let options = [Option<"bits", "bits", "int64_t", "8", "8 or 4">];
}

def QuantizeActivations : GraphPass<"graph-quantize-activations"> {
  let summary = "Multiply 4- and 8-bit weights with activations that are quantised as they come";
  let options = [Option<"all", "all", "bool", "false", "Not only where the model allows it">];
}

def ScaleHalfWeights : GraphPass<"graph-scale-half-weights"> {
  let summary = "Keep a model's f16 weights out of the subnormal range, which devices may flush";
}

def SplitStatistics : GraphPass<"graph-split-statistics"> {
  let summary = "Reduce a large image line by line first, which strips and many workgroups can do";
  let options = [Option<"bytes", "bytes", "int64_t", "0", "Also split any over a larger tensor">];
}

def MarkExactOps : GraphPass<"graph-mark-exact-ops"> {
  let summary = "Mark the divisions, roots and powers whose results are rounded or compared";
}

def FormDispatches : GraphPass<"graph-form-dispatches"> {
  let summary = "Decide which tensors are stored, and group the ops that compute each";
  let options = [Option<"fuse", "fuse", "bool", "true", "Let one dispatch hold several ops">,
                 Option<"taps", "taps", "unsigned", "0", "How many of the first outputs are copies">];
}

def UpdateStates : GraphPass<"graph-update-states"> {
  let summary = "Prove that each state can be overwritten in place, or copy its old value first";
}

def ChoosePrecision : GraphPass<"graph-choose-precision"> {
  let summary = "Mark the weights, results and operands that may be rounded to f16";
}

def SkipUnchanged : GraphPass<"graph-skip-unchanged"> {
  let summary = "Add outer products to a loop's matrix only in the rows and columns that change";
}

def FuseLoops : GraphPass<"graph-fuse-loops"> {
  let summary = "Run a loop in one kernel, if it is small or its elements are independent";
  let options = [FirstRules];
}

def LimitBindings : GraphPass<"graph-limit-bindings"> {
  let summary = "Copy inputs into the arena for dispatches that would need too many bindings";
}

def GatherTexels : GraphPass<"graph-gather-texels"> {
  let summary = "Let one thread compute all the channels of an output's texel";
}

def FusePixelLayers : GraphPass<"graph-fuse-pixel-layers"> {
  let summary = "Make one dispatch of narrow layers that take each pixel by itself";
}

def TileRoutines : GraphPass<"graph-tile-routines"> {
  let summary = "Deal out the work of the ops that have generators of their own";
}

def ChooseLayouts : GraphPass<"graph-choose-layouts"> {
  let summary = "Order the axes of each stored tensor so that neighbouring threads are adjacent";
}

def ChooseTilings : GraphPass<"graph-choose-tilings"> {
  let summary = "Give each dispatch a generator and the best row of the target's tile table";
  let options = [Option<"forced", "force", "std::string", "",
                        "TABLE:ROW, which every dispatch that can take it gets">];
}

def AlignEntries : Pass<"graph-align-entries", "::mlir::ModuleOp"> {
  let summary = "Tile the matmuls of several entries alike if they have one weight, to pack it once";
  let dependentDialects = ["::modelc::graph::GraphDialect"];
}

def MergeDispatches : GraphPass<"graph-merge-dispatches"> {
  let summary = "Make one dispatch of two with the same domain, which may then have several results";
}

def PackWeights : GraphPass<"graph-pack-weights"> {
  let summary = "Lay constant factors out in the order that their kernel reads them";
}

def FormStrips : GraphPass<"graph-form-strips"> {
  let summary = "Run chains of local dispatches in strips, so that large tensors never exist whole";
  let options = [Option<"aim", "aim", "int64_t", "0", "The bytes of activations to stay within">,
                 Option<"bytes", "bytes", "int64_t", "0",
                        "Treat a tensor above this as one that no binding reaches">];
}

def PlaceConcatenations : GraphPass<"graph-place-concatenations"> {
  let summary = "Let the parts of a concatenation be stored straight into the whole";
}

def ChooseTypes : GraphPass<"graph-choose-types"> {
  let summary = "Give each stored tensor its type in memory, and each matmul its arithmetic";
}

#endif
