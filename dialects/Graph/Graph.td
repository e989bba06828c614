#ifndef MODELC_GRAPH_TD
#define MODELC_GRAPH_TD

include "dialects/Base/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::modelc::graph";
  let summary = "What a model computes";
  let description = [{
    All arithmetic is `linalg.generic`. This dialect holds only what linalg
    cannot say: weights, symbolic sizes, moving data by index arithmetic, and
    fusion groups. It has no op for any operator of a model format: a
    convolution is a window view that feeds a contraction.

    Arithmetic is on f32, i32, i64 and i1. Tensors of i8 and i16 hold the bits
    of narrow inputs and weights, and are widened by `arith.extui`. A weight of
    f16 is widened by `arith.extf`.
  }];
  let dependentDialects = [
    "::modelc::base::BaseDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
}

//===- Tilings ------------------------------------------------------------===//

def Graph_Generator : I32Enum<"Generator", "the code generator of a dispatch", [
    I32EnumCase<"Map", 0, "map">,
    I32EnumCase<"Row", 1, "row">,
    I32EnumCase<"Contraction", 2, "contraction">,
    I32EnumCase<"Attention", 3, "attention">,
    I32EnumCase<"Suppression", 4, "suppression">,
    I32EnumCase<"Sparse", 5, "sparse">,
    I32EnumCase<"Compaction", 6, "compaction">,
    I32EnumCase<"Loop", 7, "loop">,
    I32EnumCase<"Update", 8, "update">]> {
  let cppNamespace = "::modelc::graph";
}

def Graph_AxesAttr : AttrDef<Graph_Dialect, "Axes"> {
  let mnemonic = "axes";
  let summary = "How a dispatch sees its work as a batch of matrices";
  let description = [{
    `batch`, `rows` and `columns` divide up the axes of the yielded tensor. Each
    list is flattened in its order, and neighbouring threads take neighbouring
    columns. `reduced` orders the reduction loops of the root.

    For the row generator, `reduced` are the axes of a row, and the other lists
    hold the rest.
  }];
  let parameters = (ins
    "::mlir::DenseI64ArrayAttr":$batch, "::mlir::DenseI64ArrayAttr":$rows,
    "::mlir::DenseI64ArrayAttr":$columns, "::mlir::DenseI64ArrayAttr":$reduced);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Graph_TilingAttr : AttrInterface<"TilingAttr"> {
  let cppNamespace = "::modelc::graph";
  let description = [{
    How the work of a dispatch is divided among threads. Each generator has an
    attribute of its own, which a dispatch and a tuning file both spell as
    `<generator, field = value, ...>`, without the fields that have their defaults.
    Grid.h explains the fields that several of them have.
  }];
  let methods = [
    InterfaceMethod<"", "::modelc::graph::Generator", "getGenerator">,
    InterfaceMethod<"", "::modelc::graph::Grid", "getGrid">];
}

class Graph_Tiling<string generator, string keyword>
    : AttrDef<Graph_Dialect, generator # "Tiling", [Graph_TilingAttr]> {
  let mnemonic = keyword;
  let assemblyFormat = "`,` struct(params)";
  let genVerifyDecl = 1;
  let extraClassDeclaration = "Generator getGenerator() const { return Generator::" # generator #
                              "; } Grid getGrid() const;";
}

def Count : DefaultValuedParameter<"int64_t", "1">;
def Flag : DefaultValuedParameter<"bool", "false">;

def Graph_MapTilingAttr : Graph_Tiling<"Map", "map"> {
  let summary = "Each thread computes its elements alone: `<map, workgroup = 64, vector = 4>`";
  let parameters = (ins "int64_t":$workgroup, Count:$lanes, Count:$rows, Count:$columns,
                        Count:$vector, Count:$unroll, Flag:$simd, Count:$patch);
}

def Graph_RowTilingAttr : Graph_Tiling<"Row", "row"> {
  let summary = "Reductions over rows: `<row, workgroup = 64, lanes = 16, split_rows = true>`";
  let description = [{ With `split_rows` the lanes share one row, and else each has its own. }];
  let parameters = (ins "int64_t":$workgroup, Count:$lanes, Count:$vector, Count:$unroll,
                        Flag:$split_rows, Flag:$simd);
}

def Graph_ContractionTilingAttr : Graph_Tiling<"Contraction", "contraction"> {
  let summary = "A matmul: `<contraction, workgroup = 64, lanes = 8, rows = 8, vector = 4>`";
  let description = [{
    With `slices`, that many teams each take a part of the sum (split-K). With
    `split_rows`, each lane does.

    With `stage`, the workgroup has one tile, and copies that many steps of both
    operands at a time into one of `buffers` places in shared memory. With
    `matrix`, that many subgroups then multiply them as cooperative matrices.

    With `half`, threads multiply pairs of f16, and add short f16 sums into f32.
    With `texel_buffers`, they read operands through the texture unit.
  }];
  let parameters = (ins "int64_t":$workgroup, Count:$lanes, Count:$rows, Count:$columns,
                        Count:$vector, Count:$unroll, Count:$band, Flag:$split_rows, Flag:$simd,
                        Count:$slices, DefaultValuedParameter<"int64_t", "0">:$stage,
                        Count:$buffers, DefaultValuedParameter<"int64_t", "0">:$matrix,
                        Count:$splits, Flag:$half, Flag:$texel_buffers);
}

def Graph_AttentionTilingAttr : Graph_Tiling<"Attention", "attention"> {
  let summary = "`<attention, workgroup = 64, lanes = 8, rows = 4, columns = 2, keys = 4>`";
  let description = [{
    A workgroup has one tile, whose rows are queries. Each thread scores `keys`
    keys of a block, and computes `columns` vectors of the result. With `slices`,
    that many teams take turns at the blocks. With `split_depth`, the lanes share
    each score's dot product instead of the keys.

    With `stage`, keys and values go through shared memory, and queries and keys
    that many steps at a time. `matrix` and `half` are as for a matmul.
  }];
  let parameters = (ins "int64_t":$workgroup, Count:$lanes, Count:$rows, Count:$columns,
                        Count:$vector, Count:$keys, Count:$slices, Count:$group, Count:$splits,
                        DefaultValuedParameter<"int64_t", "0">:$stage,
                        DefaultValuedParameter<"int64_t", "0">:$matrix, Flag:$half,
                        Flag:$split_depth, Flag:$simd);
  let extraClassDeclaration = [{
    Generator getGenerator() const { return Generator::Attention; }
    Grid getGrid() const;
    /// The keys that one team takes at a time.
    int64_t getBlock() const { return getKeys() * (getSplitDepth() ? 1 : getLanes()); }
  }];
}

def Graph_SparseTilingAttr : Graph_Tiling<"Sparse", "sparse"> {
  let summary = "`<sparse, workgroup = 64, lanes = 16, vector = 4>`; `unroll` counts entries";
  let parameters = (ins "int64_t":$workgroup, Count:$lanes, Count:$columns, Count:$vector,
                        Count:$unroll, Count:$band, Flag:$simd);
}

class Graph_WorkgroupTiling<string generator, string keyword> : Graph_Tiling<generator, keyword> {
  let summary = "For a generator that divides its work among a workgroup's threads itself";
  let parameters = (ins "int64_t":$workgroup, Count:$unroll, Flag:$simd);
  let extraClassDefinition = [{
    Grid $cppClass::getGrid() const {
      return {.workgroup = getWorkgroup(), .lanes = getWorkgroup(), .unroll = getUnroll(),
              .simd = getSimd()};
    }
    ::llvm::LogicalResult $cppClass::verify(
        ::llvm::function_ref<::mlir::InFlightDiagnostic()> emitError, int64_t workgroup,
        int64_t unroll, bool) {
      return verifyGrid(emitError, {.workgroup = workgroup, .lanes = workgroup, .unroll = unroll});
    }
  }];
}

def Graph_SuppressionTilingAttr : Graph_WorkgroupTiling<"Suppression", "suppression">;
def Graph_CompactionTilingAttr : Graph_WorkgroupTiling<"Compaction", "compaction">;
def Graph_LoopTilingAttr : Graph_WorkgroupTiling<"Loop", "loop">;
def Graph_UpdateTilingAttr : Graph_WorkgroupTiling<"Update", "update">;

def Graph_VariantAttr : AttrDef<Graph_Dialect, "Variant"> {
  let mnemonic = "variant";
  let summary = "A tiling for the runs in which some axes have few elements";
  let description = [{
    It serves where the `axes` of the domain together have at most `up_to`
    elements, and more than the variant before it allows.

    `#graph.variant<[0] up_to 1 tiling <contraction, workgroup = 64, slices = 8>>`
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$axes, "int64_t":$up_to,
                        "::modelc::graph::TilingAttr":$tiling);
  let assemblyFormat = "`<` $axes `up_to` $up_to `tiling` custom<Tiling>($tiling) `>`";
}

def Graph_StripsAttr : AttrDef<Graph_Dialect, "Strips"> {
  let mnemonic = "strips";
  let summary = "How a dispatch takes turns with the others of its chain";
  let description = [{
    Neighbouring dispatches with one `chain` run in rounds. In round `i`, this
    one computes the indices of its domain's `axis` from `ends[i - 1]` up to
    `ends[i]`, as far as a run has them. Strips start at multiples of `granule`,
    a power of two.

    A result that is shorter along that axis than the domain is a ring: it holds
    each row at its index modulo that length.

    `#graph.strips<chain 0 axis 2 granule 1 ends [0, 8, 16]>`
  }];
  let parameters = (ins "int64_t":$chain, "int64_t":$axis, "int64_t":$granule,
                        "::mlir::DenseI64ArrayAttr":$ends);
  let assemblyFormat = "`<` `chain` $chain `axis` $axis `granule` $granule `ends` $ends `>`";
}

//===- Ops ----------------------------------------------------------------===//

def Graph_ViewInterface : OpInterface<"ViewInterface"> {
  let cppNamespace = "::modelc::graph";
  let description = [{ An op whose every element is one element of `getSource()`. }];
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getSource">,
    InterfaceMethod<"Where in the source the result's element at `indices` is.",
                    "::modelc::Indices", "mapIndices",
                    (ins "const ::modelc::Indices &":$indices)>,
    InterfaceMethod<"The value outside the source, or null if no index leaves it.",
                    "::mlir::TypedAttr", "getPadValue", (ins), [{}], [{ return {}; }]>];
}

def Graph_RoutineInterface : OpInterface<"RoutineInterface"> {
  let cppNamespace = "::modelc::graph";
  let description = [{
    An op with a generator of its own, whose tiling follows from its shapes and
    from no table. A dispatch holds at most one.
  }];
  let methods = [
    InterfaceMethod<"The instructions that a run takes at worst, beyond those of its operands.",
                    "::modelc::Size", "estimateCost">,
    InterfaceMethod<"Whether it reads elements of the operand more than once.",
                    "bool", "rereads", (ins "unsigned":$operand), [{}], [{ return true; }]>,
    InterfaceMethod<"Whether its kernel may fail a run.",
                    "bool", "canFail", (ins), [{}], [{ return false; }]>,
    InterfaceMethod<[{
      If it decides where its elements go: the workgroups of `threads` that do so.
      Otherwise its result can be read by tiles, and so take an epilogue.
    }], "std::optional<::modelc::Size>", "countWorkgroups", (ins "int64_t":$threads), [{}],
      [{ return std::nullopt; }]>];
}

class Routine<list<string> overridden>
    : DeclareOpInterfaceMethods<Graph_RoutineInterface, overridden>;

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits>;

def Graph_WeightOp : Graph_Op<"weight", [Pure]> {
  let summary = "Row-major bytes in the weight store, which is outside the MLIR context";
  let description = [{ `%w = graph.weight 3 : tensor<64x3x7x7xf32>` }];
  let arguments = (ins I64Attr:$key);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$key attr-dict `:` type($result)";
}

def Graph_EmptyOp : Graph_Op<"empty", [Pure]> {
  let summary = "The shape of an elementwise `linalg.generic`, as its `outs`";
  let description = [{ Unlike `tensor.empty`, it takes symbolic sizes from its type. }];
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Graph_SplatOp : Graph_Op<"splat", [Pure]> {
  let summary = "One value everywhere, such as the start of a reduction";
  let description = [{ `%zeros = graph.splat 0.0 : f32 -> tensor<4x8xf32>` }];
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$value attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def Graph_IndexOp : Graph_Op<"index", [Pure]> {
  let summary = "Each element is a formula of its own indices and of sizes";
  let description = [{
    `%positions = graph.index <[seq[1, 512]] -> [2*d0 + 1]> : tensor<?xi32, #shape>`
  }];
  let arguments = (ins Base_IndexMapAttr:$map);
  let results = (outs RankedTensorOf<[I32]>:$result);
  let assemblyFormat = "$map attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Graph_CheckOp : Graph_Op<"check"> {
  let summary = "Fails a run whose sizes make `slack` negative";
  let description = [{ `graph.check <n[1, 8] - 3> "the window does not fit"` }];
  let arguments = (ins Base_SizeAttr:$slack, StrAttr:$message);
  let assemblyFormat = "$slack $message attr-dict";
}

def Graph_ViewOp : Graph_Op<"view", [Pure, DeclareOpInterfaceMethods<Graph_ViewInterface,
                                                                     ["getPadValue"]>]> {
  let summary = "A transpose, slice, broadcast, pad or sliding window";
  let description = [{
    The map takes an index of the result to one of the source. With `pad`, it
    may leave the source, and there the result is that value.

    ```mlir
    %window = graph.view %x <[8, 3] -> [d0 + d1 - 1]> pad 0.0 : f32
        from tensor<8xf32> to tensor<8x3xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input, Base_IndexMapAttr:$map,
                       OptionalAttr<TypedAttrInterface>:$pad);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input $map (`pad` $pad^)? attr-dict `from` type($input) `to` type($result)
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "const ::modelc::Shape &":$shape,
                                 "const ::modelc::Indices &":$indices,
                                 CArg<"::mlir::TypedAttr", "{}">:$pad)>];
  let hasVerifier = 1;
  let hasFolder = 1;
  let extraClassDeclaration = [{
    /// For a transpose: the source axis of each result axis.
    std::optional<Axes> getPermutation();
  }];
}

def Graph_ReshapeOp : Graph_Op<"reshape", [Pure, DeclareOpInterfaceMethods<Graph_ViewInterface>]> {
  let summary = "The same elements in row-major order, under another shape";
  let description = [{ `%y = graph.reshape %x from tensor<2x6xf32> to tensor<3x4xf32>` }];
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input attr-dict `from` type($input) `to` type($result)";
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "const ::modelc::Shape &":$shape)>];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Graph_ConcatOp : Graph_Op<"concat", [Pure]> {
  let summary = "Tensors side by side along an axis";
  let description = [{
    `%y = graph.concat %a, %b axis 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>`
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, I64Attr:$axis);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$inputs `axis` $axis attr-dict `:` functional-type($inputs, $result)";
  let hasVerifier = 1;
}

def Graph_GatherOp : Graph_Op<"gather", [Pure]> {
  let summary = "A view whose indices come partly from data";
  let description = [{
    Each of `positions` has the result's shape. The map's indices are those of
    the result, then one for each position tensor. A negative position counts
    from the end of its extent. With `checked`, a position outside the extent
    fails the run; either way no stray memory is read.

    ```mlir
    %rows = graph.gather %table[%ids] <[5, 8, 100] -> [d2, d1]> checked
        : (tensor<100x8xf32>, tensor<5x8xi32>) -> tensor<5x8xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input, Variadic<RankedTensorOf<[I32]>>:$positions,
                       Base_IndexMapAttr:$map, UnitAttr:$checked);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `[` $positions `]` $map (`checked` $checked^)? attr-dict
    `:` functional-type(operands, $result)
  }];
  let hasVerifier = 1;
}

def Graph_ScatterOp : Graph_Op<"scatter", [Pure]> {
  let summary = "Each value goes to its offset in a vector";
  let description = [{
    A value whose offset is outside the vector is dropped. Elements that get no
    value are those of `into`, which is a state. Without it they are undefined,
    except in a loop's collected result and in a state's next value, where they
    keep what was there.

    No two offsets may be equal, except with `largest`: then the values are i32,
    and each element is the largest of -1 and the values that it gets.

    ```mlir
    %y = graph.scatter %values at %offsets : (tensor<4xf32>, tensor<4xi32>) -> tensor<9xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$values, RankedTensorOf<[I32]>:$offsets,
                       Optional<AnyRankedTensor>:$into, UnitAttr:$largest);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    (`largest` $largest^)? $values `at` $offsets (`into` $into^)? attr-dict
    `:` functional-type(operands, $result)
  }];
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$values,
                                 "::mlir::Value":$offsets),
                            [{ build($_builder, $_state, type, values, offsets, ::mlir::Value()); }]>];
  let hasVerifier = 1;
}

def Graph_AttentionOp : Graph_Op<"attention", [Pure, Routine<["rereads"]>]> {
  let summary = "The product of the softmax of `logits` and `values`";
  let description = [{
    The shapes are [batch..., queries, keys], [batch..., keys, width] and
    [batch..., queries, width]. The logits are read once each, so the product
    that makes them can share the kernel, and is then never stored. A row whose
    softmax is undefined gives NaN or, with `guarded`, zero.

    `spans` is [batch..., queries], and says which keys a mask leaves each query:
    the first in its low 15 bits and the end in its high 16, both rounded up to
    units of `kSpanUnit` keys. All other keys are taken to have a weight of zero.
    Unless `kUnevenSpan` is set, the mask changes no score between those two.

    ```mlir
    %y = graph.attention %logits, %values
        : (tensor<5x9xf32>, tensor<9x64xf32>) -> tensor<5x64xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$logits, RankedTensorOf<[F32]>:$values,
                       Optional<RankedTensorOf<[I32]>>:$spans, UnitAttr:$guarded);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $logits `,` $values (`within` $spans^)? (`guarded` $guarded^)? attr-dict
    `:` functional-type(operands, $result)
  }];
  let extraClassDeclaration = [{ static constexpr int64_t kSpanUnit = 8, kUnevenSpan = 0x8000; }];
  let hasVerifier = 1;
}

def Graph_SuppressOp : Graph_Op<"suppress", [Pure, Routine<["canFail", "countWorkgroups"]>]> {
  let summary = "Takes the best box of each list and drops those that overlap it, again and again";
  let description = [{
    `keys` are [lists, boxes]; the highest goes first, and the lowest i32 marks a
    box that takes no part. `edges` are [lists, boxes, 4]: the two low edges, then
    the high ones. A box is dropped if its intersection over union is above
    `threshold`. Each row of `taken` has the positions that were taken, at most
    `limit`, filled up with -1. `left` is the keys again, with the boxes that were
    taken or dropped marked as taking no part.

    ```mlir
    %taken, %left = graph.suppress %keys, %edges, %threshold, %limit
        : (tensor<2x90xi32>, tensor<2x90x4xf32>, tensor<f32>, tensor<i32>)
        -> (tensor<2x10xi32>, tensor<2x90xi32>)
    ```
  }];
  let arguments = (ins 2DTensorOf<[I32]>:$keys, 3DTensorOf<[F32]>:$edges,
                       0DTensorOf<[F32]>:$threshold, 0DTensorOf<[I32]>:$limit);
  let results = (outs 2DTensorOf<[I32]>:$taken, 2DTensorOf<[I32]>:$left);
  let assemblyFormat = [{
    $keys `,` $edges `,` $threshold `,` $limit attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Graph_SparseProductOp : Graph_Op<"sparse_product", [Pure, Routine<["rereads", "canFail"]>]> {
  let summary = "Each row is a weighted sum of the rows of `table` that it lists";
  let description = [{
    `starts` and `counts` are [batch..., rows], and give each row a range of
    `indices` and `values`, which are [batch..., entries]. `table` is [depth,
    columns], and the result [batch..., rows, columns]. With `checked`, a range
    or an index outside its axis fails the run; either way no stray memory is
    read.

    ```mlir
    %y = graph.sparse_product %starts, %counts, %indices, %values, %table checked
        : (tensor<4xi32>, tensor<4xi32>, tensor<9xi32>, tensor<9xf32>, tensor<50x8xf32>)
        -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[I32]>:$starts, RankedTensorOf<[I32]>:$counts,
                       RankedTensorOf<[I32]>:$indices, RankedTensorOf<[F32]>:$values,
                       2DTensorOf<[F32]>:$table, UnitAttr:$checked);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    operands (`checked` $checked^)? attr-dict `:` functional-type(operands, $result)
  }];
  let hasVerifier = 1;
}

def Graph_CompactOp : Graph_Op<"compact", [Pure, Routine<["countWorkgroups"]>]> {
  let summary = "Lists the elements of each row that are not zero";
  let description = [{
    `positions` and `values` have the input's shape, and `counts` has a last axis
    of 1. The order within a list is fixed for
    a target, and what lies beyond the count is undefined.

    ```mlir
    %positions, %values, %counts = graph.compact %x
        : (tensor<2x90xf32>) -> (tensor<2x90xi32>, tensor<2x90xf32>, tensor<2x1xi32>)
    ```
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$input);
  let results = (outs RankedTensorOf<[I32]>:$positions, RankedTensorOf<[F32]>:$values,
                      RankedTensorOf<[I32]>:$counts);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Graph_UpdateOp : Graph_Op<"update", [Pure, Routine<["countWorkgroups"]>]> {
  let summary = "Replaces those elements of a matrix whose row and column have a bit in common";
  let description = [{
    The result is the next value of a tensor that a loop carries, and takes its
    memory. `next` is [batch..., rows, columns], `row_bits` [batch..., rows] and
    `column_bits` [batch..., columns], with no sign bit set. Where a row and a
    column share no bit, `next` must equal the old element, and may not be computed.

    A workgroup takes a block of `height` rows and `width` columns, which tiling
    chooses.

    ```mlir
    %w = graph.update %next where %rows, %columns
        : (tensor<90x40xf32>, tensor<90xi32>, tensor<40xi32>) -> tensor<90x40xf32>
    ```
  }];
  let arguments = (ins StaticShapeTensorOf<[F32]>:$next, RankedTensorOf<[I32]>:$row_bits,
                       RankedTensorOf<[I32]>:$column_bits,
                       DefaultValuedAttr<I64Attr, "1">:$height,
                       DefaultValuedAttr<I64Attr, "1">:$width);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $next `where` $row_bits `,` $column_bits attr-dict `:` functional-type(operands, $result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The rows that a thread takes in one iteration.
    static constexpr int64_t kRowsAtOnce = 2;
    /// How many blocks lie along each axis.
    Shape getBlocks();
  }];
}

def Graph_ReadOp : Graph_Op<"read"> {
  let summary = "Makes a size of a value that the device has computed";
  let description = [{
    Later ops may use the symbol. A value outside its range fails the run. A
    `deferred` read comes last, and only tells the host what kernels have already
    read for themselves. One that is also `for_room` stays ahead of them: a
    session that grows waits there, and any other skips it.

    ```mlir
    graph.read %count as <found[0, 100]> : tensor<i32>
    ```
  }];
  let arguments = (ins 0DTensorOf<[I32]>:$value, Base_SizeAttr:$symbol, UnitAttr:$deferred,
                       UnitAttr:$for_room);
  let assemblyFormat = "$value `as` $symbol (`deferred` $deferred^)? attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Graph_IfOp : Graph_Op<"if", [SingleBlock, NoRegionArguments]> {
  let summary = "Runs the first region if a size is not zero, and else the second";
  let description = [{
    ```mlir
    %y = graph.if <taken[0, 1]> -> tensor<4xf32> {
      graph.continue %a : tensor<4xf32>
    } else {
      graph.continue %b : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Base_SizeAttr:$condition);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = [{
    $condition `->` type($results) attr-dict-with-keyword $then_region `else` $else_region
  }];
  let hasRegionVerifier = 1;
}

def Graph_LoopOp : Graph_Op<"loop", [SingleBlock]> {
  let summary = "Runs its body `trips` times or, with `while`, as long as that size is not zero";
  let description = [{
    The body takes the carried tensors, and continues with their next values and
    then any `graph.scatter`s, which are collected over all trips. The loop gives
    the last of each. The last carried tensor is the i32 number of the trip.

    ```mlir
    %y = graph.loop <n[1, 8]> (%x) : (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%carried: tensor<4xf32>):
      graph.continue %next : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Base_SizeAttr:$trips, UnitAttr:$conditional,
                       Variadic<AnyRankedTensor>:$initial);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$trip);
  let assemblyFormat = [{
    (`while` $conditional^)? $trips ` ` `(` $initial `)` attr-dict
    `:` functional-type($initial, $results) $trip
  }];
  let hasRegionVerifier = 1;
}

def Graph_FusedLoopOp : Graph_Op<"fused_loop", [Pure, SingleBlock,
                                                Routine<["countWorkgroups"]>]> {
  let summary = "In a dispatch: a counted loop of dispatches, which one kernel runs";
  let description = [{
    The body and the results are those of a `graph.loop`. With `shared`, one workgroup
    keeps the body's tensors in shared memory. Without it, no element depends on
    its neighbours, and each thread keeps its own.

    `resident` lists the carried tensors that stay in the results' memory instead.
    With `chunk`, it takes at most that many trips, from where the counter stands.
    Its dispatch is then the body of a `graph.loop`, so each result lies where its
    initial value does.

    ```mlir
    %y = graph.fused_loop shared <100> (%x) : (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%carried: tensor<4xf32>):
      graph.continue %next : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Base_SizeAttr:$trips, UnitAttr:$shared, Variadic<AnyRankedTensor>:$initial,
                       OptionalAttr<DenseI64ArrayAttr>:$resident, OptionalAttr<I64Attr>:$chunk);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$trip);
  let assemblyFormat = [{
    (`shared` $shared^)? $trips ` ` `(` $initial `)` attr-dict
    `:` functional-type($initial, $results) $trip
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// A sparse product's entries in one iteration, and the most vectors of its sums in a thread.
    static constexpr int64_t kEntriesAtOnce = 4, kSumsAtOnce = 8;
    /// The vectors that one iteration copies to a resident tensor.
    static constexpr int64_t kCopiesAtOnce = 4;
    /// The most elements that the body computes in one dispatch.
    Size countCells();
    /// The most trips that one launch takes.
    Size countTripsAtOnce();
  }];
}

def Graph_ContinueOp : Graph_Op<"continue", [Pure, Terminator,
                                             ParentOneOf<["IfOp", "LoopOp", "FusedLoopOp"]>]> {
  let summary = "The values of a branch, or of a trip through a loop";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Graph_DequantizeOp : Graph_Op<"dequantize", [Pure]> {
  let summary = "`(codes - zero) * scale`, for codes that fit in `bits`";
  let description = [{
    All tensors have one shape. Without a scale the result is i32. It is not a
    generic so that passes can see which numbers are narrow: they keep such
    weights packed, and multiply such factors as integers.

    ```mlir
    %w = graph.dequantize signed 8 %codes, %zero, %scale
        : (tensor<4xi32>, tensor<4xi32>, tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[I32]>:$codes, RankedTensorOf<[I32, F32]>:$zero,
                       Optional<RankedTensorOf<[F32]>>:$scale, I64Attr:$bits, UnitAttr:$is_signed);
  let results = (outs RankedTensorOf<[I32, F32]>:$result);
  let assemblyFormat = [{
    (`signed` $is_signed^)? $bits $codes `,` $zero (`,` $scale^)? attr-dict
    `:` functional-type(operands, $result)
  }];
  let hasVerifier = 1;
}

def Graph_PackBytesOp : Graph_Op<"pack_bytes", [Pure]> {
  let summary = "In a generic's body: a word of the low bytes of four numbers, the first lowest";
  let description = [{ `%word = graph.pack_bytes %a, %b, %c, %d` }];
  let arguments = (ins I32:$first, I32:$second, I32:$third, I32:$fourth);
  let results = (outs I32:$result);
  let assemblyFormat = "operands attr-dict";
}

def Graph_DotOp : Graph_Op<"dot", [Pure, Commutative]> {
  let summary = "In a generic's body: the dot product of the four signed bytes of two words";
  let description = [{ `%sum = graph.dot %a, %b` }];
  let arguments = (ins I32:$lhs, I32:$rhs);
  let results = (outs I32:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict";
}

def Graph_ConstantOp : Graph_Op<"constant", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "A recipe over weights, evaluated when the bundle is written";
  let description = [{
    ```mlir
    %t = graph.constant : tensor<8x4xf32> {
      %w = graph.weight 0 : tensor<4x8xf32>
      %v = graph.view %w <[8, 4] -> [d1, d0]> from tensor<4x8xf32> to tensor<8x4xf32>
      graph.yield %v : tensor<8x4xf32>
    }
    ```
  }];
  let results = (outs AnyStaticShapeTensor:$result);
  let regions = (region SizedRegion<1>:$recipe);
  let assemblyFormat = "attr-dict `:` type($result) $recipe";
  let hasRegionVerifier = 1;
}

def Graph_DispatchOp : Graph_Op<"dispatch", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "A fusion group: one kernel, which stores the tensors that it yields";
  let description = [{
    The operands and the results are tensors in memory, all row-major. Unless they
    come from a routine, all the yielded tensors have one domain. Passes fill in
    the attributes in this order:

    | Attribute | Meaning |
    | --- | --- |
    | `layout` | for each result in turn, the order of the yielded tensor's axes in memory |
    | `axes`, `tiling` | how threads divide the domain |
    | `variants` | other tilings, for runs with small sizes, in rising order |
    | `strips` | the parts in which it runs, to keep large tensors from existing whole |
    | `storage` | the element type in memory of each input and result; `si8` is sign-extended |
    | `arithmetic` | the type in which a matmul multiplies: f32, f16, i32 or i8 |

    ```mlir
    %y = graph.dispatch(%x) layout [1, 0] : (tensor<4x8xf32>) -> tensor<8x4xf32> {
    ^bb0(%in: tensor<4x8xf32>):
      graph.yield %in : tensor<4x8xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, OptionalAttr<DenseI64ArrayAttr>:$layout,
                       OptionalAttr<Graph_AxesAttr>:$axes, OptionalAttr<Graph_TilingAttr>:$tiling,
                       OptionalAttr<TypedArrayAttrBase<Graph_VariantAttr, "variants">>:$variants,
                       OptionalAttr<TypeArrayAttr>:$storage, OptionalAttr<TypeAttr>:$arithmetic,
                       OptionalAttr<Graph_StripsAttr>:$strips);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$group);
  let assemblyFormat = [{
    `(` $inputs `)` (`layout` $layout^)? (`axes` $axes^)? (`tiling` custom<Tiling>($tiling)^)?
    (`variants` $variants^)? (`storage` $storage^)? (`arithmetic` $arithmetic^)? attr-dict
    `:` functional-type($inputs, $results) $group
  }];
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$types, "::mlir::ValueRange":$inputs,
                                 "::mlir::DenseI64ArrayAttr":$layout), [{
    build($_builder, $_state, types, inputs, layout, nullptr, nullptr, nullptr, nullptr, nullptr,
          nullptr);
  }]>];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getYielded(unsigned result = 0);
    /// What threads divide: the yielded tensor's shape, or that of the values it scatters.
    Shape getDomain(unsigned result = 0);
    /// The result's part of `layout`, or the identity.
    Axes getStoredOrder(unsigned result = 0);
    /// Where the result holds the yielded element at `indices`.
    Size getStoredOffset(unsigned result, const Indices &indices);
    /// The inputs and then the results, which is the order of a kernel's buffers.
    ::llvm::SmallVector<::mlir::Value> getTensors();
    /// `storage`, or the tensors' own element types.
    ::llvm::SmallVector<::mlir::Type> getStorageTypes();
    /// Null if it has none.
    RoutineInterface getRoutine();
  }];
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator]> {
  let summary = "The value of a constant expression, or the values of a dispatch";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let builders = [OpBuilder<(ins "::mlir::Value":$value),
                            [{ $_state.addOperands(value); }]>];
}

#endif
