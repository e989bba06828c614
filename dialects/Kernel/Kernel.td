#ifndef MODELC_KERNEL_TD
#define MODELC_KERNEL_TD

include "dialects/Base/Base.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::modelc::kernel";
  let summary = "How one thread of a dispatch works through its tile";
  let description = [{
    A kernel is `scf` and `arith` over the ops here. It names its operands and
    knows nothing of where they are: planning decides that later, so equal layers
    share a kernel. Buffers are flat and indices are i32. It uses no memref,
    because how an element is stored must be decided before SPIR-V's conversion
    can decide it silently.
  }];
  let dependentDialects = ["::modelc::base::BaseDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Kernel_BufferType : TypeDef<Kernel_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A flat array: `!kernel.buffer<f32>`";
  let description = [{
    i8 and i16 elements are packed and read-only, and load as an i32 that is
    zero above them. An i1 takes a word. f16 elements are loaded and stored as
    f32 until storage is lowered. An i8 may be stored, from the low byte of an
    i32, by a thread that stores its whole word.
  }];
  let parameters = (ins "::mlir::Type":$element);
  let assemblyFormat = "`<` $element `>`";
}

def Kernel_MatrixType : TypeDef<Kernel_Dialect, "Matrix"> {
  let mnemonic = "matrix";
  let summary = "A matrix that a subgroup holds together: `!kernel.matrix<16, 16, f16, 0>`";
  let description = [{ `use` is its place among the operands of `kernel.matrix_product`. }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "::mlir::Type":$element,
                        "int64_t":$use);
  let assemblyFormat = "`<` $rows `,` $columns `,` $element `,` $use `>`";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_FuncOp : Kernel_Op<"func", [Symbol, IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "The code of one thread";
  let description = [{
    The arguments are buffers, then i32 sizes. `bindings`, which is set after
    planning, has the storage binding of each buffer; it is empty where buffers
    are reached by device address. `subgroup` is the width that the kernel
    requires, if it needs one.

    ```mlir
    kernel.func @copy workgroup 64 {
    ^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>, %count: i32):
      ...
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, I64Attr:$workgroup,
                       OptionalAttr<I64Attr>:$subgroup, OptionalAttr<DenseI64ArrayAttr>:$bindings);
  let regions = (region SizedRegion<1>:$code);
  let assemblyFormat = [{
    $sym_name `workgroup` $workgroup (`subgroup` $subgroup^)? (`bindings` $bindings^)?
    attr-dict-with-keyword $code
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Block::BlockArgListType getBuffers();
    ::mlir::Block::BlockArgListType getSizes();
    /// The record holds an offset in words, or a two-word address, for each
    /// buffer, then the sizes.
    int64_t getRecordWords();
    int64_t getSharedBytes();
  }];
}

def Kernel_LaunchOp : Kernel_Op<"launch", [Pure, AttrSizedOperandSegments,
                                         DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A kernel applied to tensors that have no place in memory yet";
  let description = [{
    The kernel's buffers are the inputs, then the results. With `failures`, which
    are pairs of a node and a message, it also takes the status word as its last
    buffer and the code of the first failure as its last size.

    A launch that computes only a piece of its results adds it to the pieces in
    `after`. Its `windows` give a byte offset and a size for each input and
    result, and its kernel counts from those offsets.

    While `kernel` is still a `tile.func`, the launch has no sizes and no failures.
    The launches of strips share a kernel, and `values` has a size for each of
    that kernel's own symbols.

    `indirect` names an input, a byte offset in it and a number of workgroups:
    from there on, the input has the arguments of an indirect dispatch for each
    part of the grid of that size.

    `report` is for people: the source `nodes` and the `tiling`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyRankedTensor>:$inputs,
                       Variadic<AnyRankedTensor>:$after, OptionalAttr<Base_ShapeAttr>:$windows,
                       Base_SizeAttr:$workgroups, Base_ShapeAttr:$sizes, Base_SizeAttr:$cost,
                       DefaultValuedAttr<ArrayAttr, "{}">:$failures,
                       DefaultValuedAttr<DictionaryAttr, "{}">:$report,
                       OptionalAttr<DictionaryAttr>:$values,
                       OptionalAttr<DenseI64ArrayAttr>:$indirect);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` (`after` $after^ `:` type($after))? (`windows` $windows^)?
    `workgroups` $workgroups `sizes` $sizes `cost` $cost attr-dict
    `:` functional-type($inputs, $results)
  }];
}

class Kernel_IdOp<string mnemonic, string text> : Kernel_Op<mnemonic, [Pure]> {
  let summary = text;
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_WorkgroupIdOp : Kernel_IdOp<"workgroup_id",
    "The workgroup's place in the whole grid, even if only a part was submitted">;
def Kernel_ThreadIdOp : Kernel_IdOp<"thread_id", "The thread's place in its workgroup">;
def Kernel_LaneIdOp : Kernel_IdOp<"lane_id", "The thread's place in its subgroup">;
def Kernel_SubgroupIdOp : Kernel_IdOp<"subgroup_id", "The subgroup's place in its workgroup">;
def Kernel_SubgroupCountOp : Kernel_IdOp<"subgroup_count",
    "How many subgroups the device has made of the workgroup">;

def Kernel_SharedOp : Kernel_Op<"shared", [MemoryEffects<[MemAlloc]>]> {
  let summary = "Memory of the workgroup: `kernel.shared 64 : !kernel.buffer<f32>`";
  let description = [{
    It lives from here to its last use. Allocation gives it a `slot`: buffers with
    one slot are the same memory, and have the same count.
  }];
  let arguments = (ins I64Attr:$count, OptionalAttr<I64Attr>:$slot);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "$count (`slot` $slot^)? attr-dict `:` qualified(type($result))";
}

def Kernel_LoadOp : Kernel_Op<"load", [AttrSizedOperandSegments,
                                       DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The element at `index + offset`, or a vector that starts there";
  let description = [{
    Where `mask` is false nothing is read and the result is zero. `zeros`, a
    buffer of `kZeroPageElements` zeros, lets the mask choose between two
    addresses once, instead of between values at each offset.

    With `lanes`, `index` and `mask` are equal in all lanes of the subgroup, and
    lane `i` gets the element `i` further on. `alignment` divides `index`.

    ```mlir
    %v = kernel.load %in[%i + 8] if %inside {lanes} : !kernel.buffer<f32> -> f32
    ```
  }];
  let arguments = (ins Kernel_BufferType:$buffer, I32:$index, I64Attr:$offset,
                       Optional<I1>:$mask, Optional<Kernel_BufferType>:$zeros,
                       DefaultValuedAttr<I64Attr, "1">:$alignment, UnitAttr:$lanes);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `[` $index `+` $offset `]` (`if` $mask^)?
    (`else` $zeros^ `:` qualified(type($zeros)))? attr-dict
    `:` qualified(type($buffer)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_StoreOp : Kernel_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes an element, or a vector, at `index + offset`";
  let description = [{ `kernel.store %v, %out[%i + 0] : f32 -> !kernel.buffer<f32>` }];
  let arguments = (ins AnyType:$value, Kernel_BufferType:$buffer, I32:$index, I64Attr:$offset,
                       DefaultValuedAttr<I64Attr, "1">:$alignment);
  let assemblyFormat = [{
    $value `,` $buffer `[` $index `+` $offset `]` attr-dict
    `:` type($value) `->` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Kernel_LoadTexelOp : Kernel_Op<"load_texel", [Pure]> {
  let summary = "The channels of a pixel: texel `index` of the buffer, or that at `x`, `y` of an image";
  let description = [{
    `format` names one of TexelFormats.h. `kernel-lower-texels` makes a kernel for either case.

    ```mlir
    %r, %g, %b, %a = kernel.load_texel %in[%i] at %x, %y "rgba8" slot 0 : !kernel.buffer<i32>
    ```
  }];
  let arguments = (ins Kernel_BufferType:$buffer, I32:$index, I32:$x, I32:$y, StrAttr:$format,
                       OptionalAttr<I64Attr>:$slot);
  let results = (outs F32:$red, F32:$green, F32:$blue, F32:$alpha);
  let assemblyFormat = [{
    $buffer `[` $index `]` `at` $x `,` $y $format (`slot` $slot^)? attr-dict
    `:` qualified(type($buffer))
  }];
}

def Kernel_StoreTexelOp : Kernel_Op<"store_texel", [MemoryEffects<[MemWrite]>]> {
  let summary = "The inverse of `kernel.load_texel`";
  let arguments = (ins F32:$red, F32:$green, F32:$blue, F32:$alpha, Kernel_BufferType:$buffer,
                       I32:$index, I32:$x, I32:$y, StrAttr:$format, OptionalAttr<I64Attr>:$slot);
  let assemblyFormat = [{
    $red `,` $green `,` $blue `,` $alpha `to` $buffer `[` $index `]` `at` $x `,` $y $format
    (`slot` $slot^)? attr-dict `:` qualified(type($buffer))
  }];
}

def Kernel_ImagePlaceOp : Kernel_Op<"image_place", [Pure]> {
  let summary = "The push constant of an image's slot: `%word = kernel.image_place 0`";
  let arguments = (ins I64Attr:$slot);
  let results = (outs I32:$result);
  let assemblyFormat = "$slot attr-dict";
}

def Kernel_ReadImageOp : Kernel_Op<"read_image", [Pure]> {
  let summary = "Fetches from a sampled image: `%r, %g, %b, %a = kernel.read_image 0 at %x, %y`";
  let arguments = (ins I64Attr:$slot, I32:$x, I32:$y);
  let results = (outs F32:$red, F32:$green, F32:$blue, F32:$alpha);
  let assemblyFormat = "$slot `at` $x `,` $y attr-dict";
}

def Kernel_WriteImageOp : Kernel_Op<"write_image", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes a storage image: `kernel.write_image %r, %g, %b, %a to 16 at %x, %y`";
  let arguments = (ins F32:$red, F32:$green, F32:$blue, F32:$alpha, I64Attr:$slot, I32:$x, I32:$y);
  let assemblyFormat = "$red `,` $green `,` $blue `,` $alpha `to` $slot `at` $x `,` $y attr-dict";
}

def Kernel_AtomicMaxOp : Kernel_Op<"atomic_max", [MemoryEffects<[MemWrite]>]> {
  let summary = "Raises a signed word that other threads may be raising too";
  let description = [{ `kernel.atomic_max %v, %out[%i + 0] : !kernel.buffer<i32>` }];
  let arguments = (ins I32:$value, Kernel_BufferType:$buffer, I32:$index, I64Attr:$offset);
  let assemblyFormat = [{
    $value `,` $buffer `[` $index `+` $offset `]` attr-dict `:` qualified(type($buffer))
  }];
}

def Kernel_StageOp : Kernel_Op<"stage", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes four values as one vector of shared memory, rounded to its element type";
  let description = [{
    `index + offset` counts vectors. A buffer that is accessed in vectors takes
    no `kernel.load` or `kernel.store`. With `spare`, it writes a part of the buffer
    that no thread has read since the last barrier, as in double buffering.

    ```mlir
    kernel.stage [%a, %b, %c, %d] to %shared[%i + 2] : f32, f32, f32, f32 -> !kernel.buffer<f16>
    ```
  }];
  let arguments = (ins Variadic<AnyTypeOf<[F32, I32]>>:$values, Kernel_BufferType:$buffer, I32:$index,
                       I64Attr:$offset, UnitAttr:$spare);
  let assemblyFormat = [{
    ` ` `[` $values `]` `to` $buffer `[` $index `+` $offset `]` attr-dict
    `:` type($values) `->` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Kernel_FetchOp : Kernel_Op<"fetch", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads one vector of shared memory";
  let description = [{
    `%v:4 = kernel.fetch %shared[%i + 2] : !kernel.buffer<f32> -> f32, f32, f32, f32`
  }];
  let arguments = (ins Kernel_BufferType:$buffer, I32:$index, I64Attr:$offset);
  let results = (outs Variadic<AnyTypeOf<[F32, F16, I32]>>:$values);
  let assemblyFormat = [{
    $buffer `[` $index `+` $offset `]` attr-dict `:` qualified(type($buffer)) `->` type($values)
  }];
  let hasVerifier = 1;
}

def Kernel_MatrixZeroOp : Kernel_Op<"matrix_zero", [Pure]> {
  let summary = "`%zero = kernel.matrix_zero : !kernel.matrix<16, 16, f32, 2>`";
  let results = (outs Kernel_MatrixType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Kernel_MatrixLoadOp : Kernel_Op<"matrix_load", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads a row-major matrix from shared memory";
  let description = [{
    `index + offset` and `stride` count vectors of four, as in `kernel.stage`.
    Every lane of the subgroup must reach it, with the same index.

    ```mlir
    %m = kernel.matrix_load %shared[%i + 4] stride 10
        : !kernel.buffer<f16> -> !kernel.matrix<16, 16, f16, 0>
    ```
  }];
  let arguments = (ins Kernel_BufferType:$buffer, I32:$index, I64Attr:$offset, I64Attr:$stride);
  let results = (outs Kernel_MatrixType:$result);
  let assemblyFormat = [{
    $buffer `[` $index `+` $offset `]` `stride` $stride attr-dict
    `:` qualified(type($buffer)) `->` qualified(type($result))
  }];
}

def Kernel_MatrixStoreOp : Kernel_Op<"matrix_store", [MemoryEffects<[MemWrite]>]> {
  let summary = "The inverse of `kernel.matrix_load`";
  let arguments = (ins Kernel_MatrixType:$value, Kernel_BufferType:$buffer, I32:$index,
                       I64Attr:$offset, I64Attr:$stride);
  let assemblyFormat = [{
    $value `,` $buffer `[` $index `+` $offset `]` `stride` $stride attr-dict
    `:` qualified(type($value)) `->` qualified(type($buffer))
  }];
}

def Kernel_MatrixProductOp : Kernel_Op<"matrix_product",
                                       [Pure, AllTypesMatch<["sums", "result"]>]> {
  let summary = "`lhs` times `rhs`, plus `sums`";
  let arguments = (ins Kernel_MatrixType:$lhs, Kernel_MatrixType:$rhs, Kernel_MatrixType:$sums);
  let results = (outs Kernel_MatrixType:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $sums attr-dict
    `:` qualified(type($lhs)) `,` qualified(type($rhs)) `,` qualified(type($sums))
  }];
  let hasVerifier = 1;
}

def Kernel_ExchangeOp : Kernel_Op<"exchange", [AllTypesMatch<["value", "result"]>]> {
  let summary = "The value of the lane whose id is this one's xor `distance`";
  let arguments = (ins AnyTypeOf<[F32, I32]>:$value, I64Attr:$distance);
  let results = (outs AnyTypeOf<[F32, I32]>:$result);
  let assemblyFormat = "$value `,` $distance attr-dict `:` type($value)";
}

def Kernel_PackHalvesOp : Kernel_Op<"pack_halves", [Pure]> {
  let summary = "A word of two f16, which the device may round toward zero";
  let description = [{ `%word = kernel.pack_halves %low, %high` }];
  let arguments = (ins F32:$low, F32:$high);
  let results = (outs I32:$result);
  let assemblyFormat = "$low `,` $high attr-dict";
}

def Kernel_UnpackHalvesOp : Kernel_Op<"unpack_halves", [Pure]> {
  let summary = "The two f16 of a word: `%low, %high = kernel.unpack_halves %word`";
  let arguments = (ins I32:$word);
  let results = (outs F32:$low, F32:$high);
  let assemblyFormat = "$word attr-dict";
}

class Kernel_SubgroupOp<string mnemonic, string text, list<Type> types>
    : Kernel_Op<mnemonic, [AllTypesMatch<["value", "result"]>]> {
  let summary = text;
  let arguments = (ins AnyTypeOf<types>:$value);
  let results = (outs AnyTypeOf<types>:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Kernel_SubgroupSumOp : Kernel_SubgroupOp<"subgroup_sum",
    "The sum over the subgroup's active lanes", [F32, I32]>;
def Kernel_SubgroupMaxOp : Kernel_SubgroupOp<"subgroup_max",
    "The signed maximum over the subgroup's active lanes", [I32]>;

def Kernel_ElectOp : Kernel_Op<"elect"> {
  let summary = "True in one active lane of the subgroup";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "Waits for the workgroup, and for its writes to shared memory";
  let description = [{ With `buffers`, also for its writes to the kernel's buffers. }];
  let arguments = (ins UnitAttr:$buffers);
  let assemblyFormat = "attr-dict";
}

#endif
