#ifndef MODELC_TILE_TD
#define MODELC_TILE_TD

include "dialects/Base/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::modelc::tile";
  let summary = "How a team of threads computes one tile of a dispatch";
  let description = [{
    A tile is a small matrix whose layout says where each element is held. No op
    names a thread, shared memory or a barrier. docs/internals/tile-dialect.md
    gives the reasons.

    Positions are formulas: an op takes `index` values, and a map in which they
    are d0, d1 and so on.
  }];
  let dependentDialects = ["::modelc::base::BaseDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

//===- Layouts and tiles --------------------------------------------------===//

class Tile_Layout<string name, string keyword> : AttrDef<Tile_Dialect, name> {
  let mnemonic = keyword;
  let genVerifyDecl = 1;
}

def Tile_ThreadsAttr : Tile_Layout<"Threads", "threads"> {
  let summary = "In registers: `#tile.threads<<[8, 4] -> [0, 4*d0 + d1]> vector 4>`";
  let description = [{
    The map takes a thread's coordinates in its team, and then a register, to a
    row and a column. Above, each of 8 threads holds 4 neighbouring columns.
    Threads that differ only in a coordinate that the map ignores hold copies.

    Each `vector` columns stay neighbours where the tile hangs over an edge. They
    are one thread's, or on a SIMD target those of all lanes.
  }];
  let parameters = (ins "::modelc::base::IndexMapAttr":$map, "int64_t":$vector);
  let assemblyFormat = "`<` $map `vector` $vector `>`";
}

def Tile_SharedAttr : Tile_Layout<"Shared", "shared"> {
  let summary = "In shared memory: `#tile.shared<<[16, 64] -> [68*d0 + d1]> copies 2>`";
  let description = [{
    The map takes a row and a column to an offset, and keeps each aligned four
    columns together. With two copies, a loop can fill one while it reads the other.
    Each team has memory of its own.
  }];
  let parameters = (ins "::modelc::base::IndexMapAttr":$map, "int64_t":$copies);
  let assemblyFormat = "`<` $map `copies` $copies `>`";
}

def Tile_MatrixAttr : Tile_Layout<"Matrix", "matrix"> {
  let summary = "In cooperative matrices: `#tile.matrix<<f16, f32, 16, 16, 16, lanes 32> 2 by 4>`";
  let description = [{
    The accumulators of `dot`, in a grid of subgroups that is repeated over the
    tile. Which thread holds which element is the driver's secret.
  }];
  let parameters = (ins "::modelc::base::DotAttr":$dot, "int64_t":$rows, "int64_t":$columns);
  let assemblyFormat = "`<` $dot $rows `by` $columns `>`";
}

def Tile_TileType : TypeDef<Tile_Dialect, "Tile"> {
  let mnemonic = "tile";
  let summary = "`!tile.tile<8x32xf32, #layout>`";
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "::mlir::Type":$element,
                        "::mlir::Attribute":$layout);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def RegisterTile : Type<And<[Tile_TileType.predicate, CPred<[{
    ::llvm::isa<::modelc::tile::ThreadsAttr>(::llvm::cast<::modelc::tile::TileType>($_self).getLayout())
  }]>]>, "a tile in registers", "::modelc::tile::TileType">;

def Tile_Edge : I32EnumAttr<"Edge", "what an access does beyond the end of an axis", [
    // The generator vouches that the tile is inside.
    I32EnumAttrCase<"Exact", 0, "exact">,
    // Repeats the last row or vector, so that no load needs a guard. Nothing is stored there.
    I32EnumAttrCase<"Clamp", 1, "clamp">,
    // The same, but memory holds all of the last vector, as that of a packed weight does.
    I32EnumAttrCase<"Padded", 2, "padded">,
    I32EnumAttrCase<"Zero", 3, "zero">]> {
  let cppNamespace = "::modelc::tile";
}

//===- Functions and indices ----------------------------------------------===//

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_FuncOp : Tile_Op<"func", [Symbol, IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "The work for one of a dispatch's `tiles`";
  let description = [{
    The arguments are the dispatch's inputs, and the body starts with its `graph`
    ops, which only define what `tile.read` can ask for. `team` threads hold a
    tile, `parts` teams share its reduction, and a workgroup has as many of those
    as fit.

    `storage` has the element type in memory of each input and then each result,
    and `windows` the first element that is bound of each, and how many are. `unroll` is for
    the reductions that a read computes on its way.

    ```mlir
    tile.func @copy tiles <16> workgroup 64 team 8 parts 1 storage [f32, f32] {
    ^bb0(%in: tensor<16x32xf32>):
      ...
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Base_SizeAttr:$tiles, I64Attr:$workgroup,
                       I64Attr:$team, I64Attr:$parts, UnitAttr:$simd, TypeArrayAttr:$storage,
                       DefaultValuedAttr<I64Attr, "1">:$unroll,
                       OptionalAttr<Base_ShapeAttr>:$windows);
  let regions = (region SizedRegion<1>:$code);
  let assemblyFormat = [{
    $sym_name `tiles` $tiles `workgroup` $workgroup `team` $team `parts` $parts (`simd` $simd^)?
    `storage` $storage attr-dict-with-keyword $code
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t countTilesInWorkgroup() { return getWorkgroup() / (getTeam() * getParts()); }
    Size countWorkgroups() { return ceilDiv(getTiles().getValue(), countTilesInWorkgroup()); }
  }];
}

class Tile_NumberOp<string mnemonic, string text> : Tile_Op<mnemonic, [Pure, HasParent<"FuncOp">]> {
  let summary = text;
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_IdOp : Tile_NumberOp<"id",
    "The tile's number. A surplus team repeats the last, and stores nothing">;
def Tile_PartOp : Tile_NumberOp<"part", "Which of the tile's teams this is">;

def Tile_IndexOp : Tile_Op<"index", [Pure]> {
  let summary = "Names a formula, and vouches that it is below an extent";
  let description = [{ `%row = tile.index (%id) <[16] -> [floordiv(d0, 4), 4]>` }];
  let arguments = (ins Variadic<Index>:$indices, Base_IndexMapAttr:$map);
  let results = (outs Index:$result);
  let assemblyFormat = "` ` `(` $indices `)` $map attr-dict";
  let hasVerifier = 1;
}

def Tile_ExtractOp : Tile_Op<"extract", [Pure]> {
  let summary = "An index from data, which the generator vouches to be below `extent`";
  let description = [{
    The tile has one element, which is equal in all teams of the workgroup.

    `%end = tile.extract %blocks below <33> : !one`
  }];
  let arguments = (ins RegisterTile:$source, Base_SizeAttr:$extent);
  let results = (outs Index:$result);
  let assemblyFormat = "$source `below` $extent attr-dict `:` qualified(type($source))";
  let hasVerifier = 1;
}

//===- Memory -------------------------------------------------------------===//

def Tile_ReadOp : Tile_Op<"read", [Pure, AttrSizedOperandSegments]> {
  let summary = "A tile of the last two axes of any tensor of the dispatch";
  let description = [{
    The elements are computed where they are needed, so views, padding, gathers
    and dequantisation fuse. Where that work comes to one of the `known` tensors,
    it takes the element at the same place in that tensor's tile. That is how an
    epilogue gets its accumulators.

    ```mlir
    %y = tile.read %relu (%row) <[4] -> [8*d0, 0]> clamp, exact
        given (%sums : tensor<30x8xf32>) = (%acc : !acc) : tensor<30x8xf32> -> !acc
    ```
  }];
  let arguments = (ins AnyRankedTensor:$tensor, Variadic<Index>:$indices, Base_IndexMapAttr:$origin,
                       Tile_Edge:$row_edge, Tile_Edge:$column_edge,
                       Variadic<AnyRankedTensor>:$known, Variadic<RegisterTile>:$given);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = [{
    $tensor ` ` `(` $indices `)` $origin $row_edge `,` $column_edge
    (`given` ` ` `(` $known^ `:` type($known) `)` `=` ` ` `(` $given `:` qualified(type($given)) `)`)?
    attr-dict `:` type($tensor) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_WriteOp : Tile_Op<"write", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "Stores the elements of a tile that lie inside result `number`";
  let description = [{
    `place` takes the indices of the result, seen as matrices, to an offset. Of
    several threads that hold an element, the first stores it.

    With `offsets` it scatters: `place` gives only the length of the result, and
    a value whose offset is outside that is dropped. With `largest`, each word
    keeps the largest value that it gets.

    `tile.write %y to 0 (%row) <[4] -> [8*d0, 0]> clamp, exact at <[30, 8] -> [8*d0 + d1]> : !acc`
  }];
  let arguments = (ins RegisterTile:$value, I64Attr:$number, Variadic<Index>:$indices,
                       Base_IndexMapAttr:$origin, Tile_Edge:$row_edge, Tile_Edge:$column_edge,
                       Base_IndexMapAttr:$place, Optional<RegisterTile>:$offsets,
                       UnitAttr:$largest);
  let assemblyFormat = [{
    $value `to` $number ` ` `(` $indices `)` $origin $row_edge `,` $column_edge `at` $place
    (`scatter` $offsets^ `:` qualified(type($offsets)))? attr-dict `:` qualified(type($value))
  }];
  let hasVerifier = 1;
}

def Tile_RoutineOp : Tile_Op<"routine", [HasParent<"FuncOp">, MemoryEffects<[MemWrite]>]> {
  let summary = "Runs the op that gives `values`, whose threads store its results themselves";
  let description = [{ `tile.routine %taken, %left : tensor<2x10xi32>, tensor<2x90xi32>` }];
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 1;
}

def Tile_ConvertOp : Tile_Op<"convert", [Pure]> {
  let summary = "The same elements in another layout, which moves them between threads";
  let description = [{
    It goes from registers to shared memory, where floats may be rounded to f16,
    or from there or from matrices to registers. With `into`, the result takes the
    memory of that shared tile, which nothing may use afterwards.

    `%staged = tile.convert %a : !loaded -> !shared`
  }];
  let arguments = (ins Tile_TileType:$source, Optional<Tile_TileType>:$into);
  let results = (outs Tile_TileType:$result);
  let assemblyFormat = [{
    $source (`into` $into^ `:` qualified(type($into)))? attr-dict
    `:` qualified(type($source)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_SliceOp : Tile_Op<"slice", [Pure]> {
  let summary = "A part of a tile in shared memory, from `origin` on. Nothing is copied";
  let description = [{
    It lets a loop multiply a few steps at a time, which keeps a kernel short.

    `%steps = tile.slice %staged (%i) <[4] -> [0, 16*d0]> : !shared -> !narrow`
  }];
  let arguments = (ins Tile_TileType:$source, Variadic<Index>:$indices, Base_IndexMapAttr:$origin);
  let results = (outs Tile_TileType:$result);
  let assemblyFormat = [{
    $source ` ` `(` $indices `)` $origin attr-dict
    `:` qualified(type($source)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

//===- Arithmetic ---------------------------------------------------------===//

def Tile_SplatOp : Tile_Op<"splat", [Pure]> {
  let summary = "One value everywhere: `%zeros = tile.splat 0.0 : f32 -> !acc`";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs Tile_TileType:$result);
  let assemblyFormat = "$value attr-dict `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_MapOp : Tile_Op<"map", [Pure, SingleBlock]> {
  let summary = "Elementwise work. An input with one row or one column is broadcast";
  let description = [{
    ```mlir
    %shifted = tile.map %scores, %maxima : (!scores, !row) -> !scores {
    ^bb0(%score: f32, %maximum: f32):
      %difference = arith.subf %score, %maximum : f32
      tile.yield %difference : f32
    }
    ```
  }];
  let arguments = (ins Variadic<RegisterTile>:$inputs);
  let results = (outs RegisterTile:$result);
  let regions = (region SizedRegion<1>:$formula);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $result) $formula";
  let hasRegionVerifier = 1;
}

def Tile_WhereOp : Tile_Op<"where", [Pure]> {
  let summary = "Chooses between two tiles by position, as a mask does";
  let description = [{
    The map takes the indices, and then a row and a column. `inside` is chosen
    where none of its results is negative. Both tiles are broadcast.

    `%y = tile.where (%i) <[3, 1, 8] -> [19 - 8*d0 - d2]> %new, %old : !row, !row -> !row`
  }];
  let arguments = (ins Variadic<Index>:$indices, Base_IndexMapAttr:$condition,
                       RegisterTile:$inside, RegisterTile:$outside);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = [{
    ` ` `(` $indices `)` $condition $inside `,` $outside attr-dict
    `:` qualified(type($inside)) `,` qualified(type($outside)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "`lhs` times `rhs`, plus `accumulator`";
  let description = [{
    An operand is in shared memory, or each thread holds the elements that its
    accumulators need. Accumulators in matrices need both operands in shared
    memory. In registers, f16 operands are multiplied in pairs of columns, and
    summed in f16 for up to 32 steps at a time.

    With `packed`, each i32 of the operands is four signed bytes. With `band`, a
    thread finishes that many of its accumulators before it starts on the next,
    so that fewer are in registers at once.

    `%c1 = tile.dot %a, %b, %c0 : !a, !b, !acc`
  }];
  let arguments = (ins Tile_TileType:$lhs, Tile_TileType:$rhs, Tile_TileType:$accumulator,
                       UnitAttr:$packed, OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$band);
  let results = (outs Tile_TileType:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator attr-dict
    `:` qualified(type($lhs)) `,` qualified(type($rhs)) `,` qualified(type($accumulator))
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure, SingleBlock]> {
  let summary = "Combines equal runs of neighbouring rows or columns";
  let description = [{
    The result's extent along `axis` divides the input's, and is 1 for a whole
    reduction. A run may be spread over threads, which then all hold its result.
    Otherwise it can begin with the element of `start`. The combiner takes an
    element and the result so far.

    ```mlir
    %total = tile.reduce %parts axis 1 : (!parts) -> !one {
    ^bb0(%element: f32, %sum: f32):
      %next = arith.addf %sum, %element : f32
      tile.yield %next : f32
    }
    ```
  }];
  let arguments = (ins RegisterTile:$input, Optional<RegisterTile>:$start,
                       ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<1>]>:$axis);
  let results = (outs RegisterTile:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $input (`from` $start^)? `axis` $axis attr-dict `:` functional-type(operands, $result) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Tile_CombineOp : Tile_Op<"combine", [SingleBlock, HasParent<"FuncOp">]> {
  let summary = "Reduces each element over the teams that share the tile";
  let description = [{
    With `first`, only the first team gets the results and runs the rest of the
    function, which then cannot move data between threads.

    `%sum = tile.combine first %partial : (!acc) -> !acc { ... }`
  }];
  let arguments = (ins Variadic<RegisterTile>:$inputs, UnitAttr:$first);
  let results = (outs Variadic<RegisterTile>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    (`first` $first^)? $inputs attr-dict `:` functional-type($inputs, $results) $combiner
  }];
  let hasRegionVerifier = 1;
}

//===- Control ------------------------------------------------------------===//

def Tile_LoopOp : Tile_Op<"loop", [SingleBlock, AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let summary = "Runs its body `count` times, `unroll` at a time, and carries tiles along";
  let description = [{
    With `prefetch`, the tiles that the body reads into shared memory should be
    read one iteration ahead.

    ```mlir
    %sum = tile.loop () <[] -> [64]> unroll 4 (%zeros) : (!acc) -> !acc {
    ^bb0(%step: index, %acc: !acc):
      tile.yield %next : !acc
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$indices, Base_IndexMapAttr:$count,
                       ConfinedAttr<I64Attr, [IntPositive]>:$unroll, UnitAttr:$prefetch,
                       Variadic<Tile_TileType>:$initial);
  let results = (outs Variadic<Tile_TileType>:$results);
  let regions = (region SizedRegion<1>:$iteration);
  let assemblyFormat = [{
    ` ` `(` $indices `)` $count `unroll` $unroll (`prefetch` $prefetch^)? ` ` `(` $initial `)`
    attr-dict `:` functional-type($initial, $results) $iteration
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator,
                                     ParentOneOf<["MapOp", "ReduceOp", "CombineOp", "LoopOp"]>]> {
  let summary = "The value of a formula, or the tiles for a loop's next iteration";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

#endif
