#ifndef MODELC_BASE_TD
#define MODELC_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Base_Dialect : Dialect {
  let name = "base";
  let cppNamespace = "::modelc::base";
  let summary = "Attributes that every stage shares: sizes and the target";
  let description = [{
    It has no op. Sizes are polynomials (see Size.h) because `AffineExpr` cannot
    cancel a product of symbols, and a reshape of a symbolic shape needs that.
  }];
  let useDefaultAttributePrinterParser = 1;
}

class Base_Attr<string name, string keyword> : AttrDef<Base_Dialect, name> {
  let mnemonic = keyword;
}

def SizeListParameter : AttrParameter<"::modelc::Shape", "", "const ::modelc::Shape &"> {
  let parser = "::modelc::parseSizes($_parser)";
  let printer = "::modelc::printSizes($_printer, $_self)";
}

def Base_SizeAttr : Base_Attr<"Size", "size"> {
  let summary = "One size: `#base.size<2*seq[1, 512] + 1>`";
  let parameters = (ins AttrParameter<"::modelc::Size", "", "const ::modelc::Size &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Base_ShapeAttr : Base_Attr<"Shape", "shape"> {
  let summary = "A list of sizes: `#base.shape<[batch[1, 8], 3]>`";
  let description = [{
    A tensor with a symbolic axis has this as its encoding, so equal types mean
    equal shapes. A static tensor has no encoding.
  }];
  let parameters = (ins SizeListParameter:$sizes);
  let assemblyFormat = "`<` $sizes `>`";
}

def Base_IndexMapAttr : Base_Attr<"IndexMap", "map"> {
  let summary = "A function of indices: `#base.map<[4, 6] -> [d1, 2*d0]>`";
  let description = [{ The first list has the extents of d0, d1 and so on. }];
  let parameters = (ins SizeListParameter:$domain, SizeListParameter:$results);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    Indices apply(std::span<const Size> indices) const;
  }];
}

def Base_DotAttr : Base_Attr<"Dot", "dot"> {
  let summary = "A multiply-add instruction: `#base.dot<f16, f32, 16, 16, 16, lanes 32>`";
  let description = [{
    It multiplies a `rows` by `depth` matrix of `operand`s with a `depth` by
    `columns` one, into `accumulator`s. `lanes` threads hold the matrices
    together, so the dot product of four bytes in one thread is
    `<i8, i32, 1, 1, 4, lanes 1>`. Every device has an f32 multiply-add, which is
    not listed.
  }];
  let parameters = (ins "::mlir::Type":$operand, "::mlir::Type":$accumulator, "int64_t":$rows,
                        "int64_t":$columns, "int64_t":$depth, "int64_t":$lanes);
  let assemblyFormat = [{
    `<` $operand `,` $accumulator `,` $rows `,` $columns `,` $depth `,` `lanes` $lanes `>`
  }];
  let genVerifyDecl = 1;
}

class ListParameter<string element>
    : AttrParameter<"::llvm::ArrayRef<" # element # ">", ""> {
  let allocator = "$_dst = $_allocator.copyInto($_self);";
  let cppStorageType = "::llvm::SmallVector<" # element # ">";
  let defaultValue = "::llvm::SmallVector<" # element # ">()";
  let comparator = "::llvm::equal($_lhs, $_rhs)";
  let parser = "parseList<" # element # ">($_parser)";
  let printer = "printList($_printer, $_self)";
}

def Base_TargetAttr : Base_Attr<"Target", "target"> {
  let summary = "A family of tile tables, and what the device offers";
  let description = [{
    The module holds it as `base.target`. The defaults are what Vulkan 1.1
    guarantees, and a module with no target gets them.

    | Field | Meaning |
    | --- | --- |
    | `subgroup_widths` | the widths that a kernel may require, the best first |
    | `device_addresses` | kernels reach memory through pointers, and need no binding |
    | `registers` | the floats that a thread can hold |
    | `cores` | how many workgroups run side by side, at the least |
    | `features` | what a kernel may use; a program requires only those that it does use |

    ```mlir
    #base.target<family = "nvidia", subgroup_widths = [32], features = [float16],
                 dots = [<f16, f32, 16, 16, 16, lanes 32>]>
    ```
  }];
  let parameters = (ins
    StringRefParameter<"", "\"portable\"">:$family,
    ListParameter<"int64_t">:$subgroup_widths,
    DefaultValuedParameter<"int64_t", "128">:$workgroup_size,
    DefaultValuedParameter<"int64_t", "16384">:$shared_bytes,
    DefaultValuedParameter<"int64_t", "4">:$storage_buffers,
    DefaultValuedParameter<"int64_t", "134217728">:$binding_bytes,
    DefaultValuedParameter<"bool", "false">:$device_addresses,
    DefaultValuedParameter<"int64_t", "512">:$registers,
    DefaultValuedParameter<"int64_t", "32">:$cores,
    ListParameter<"::modelc::Feature">:$features,
    ListParameter<"::modelc::base::DotAttr">:$dots,
    ListParameter<"::modelc::Quirk">:$quirks);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    bool has(Feature feature) const { return ::llvm::is_contained(getFeatures(), feature); }
    bool has(Quirk quirk) const { return ::llvm::is_contained(getQuirks(), quirk); }
    /// The width of a vector with `Quirk::Simd`, and else zero.
    int64_t getSimdWidth() const;
    /// The iterations that a thread's loops may take in all.
    int64_t getIterationLimit() const { return has(Quirk::LoopLimit) ? kIterationLimit : INT64_MAX; }
    /// Whether a load or a store of f16 needs no word around it.
    bool hasHalfAccesses() const { return has(Feature::Storage16) && has(Feature::Float16); }
    /// The cooperative matrices of f16 into f32, or null.
    DotAttr getMatrixDot() const;
    /// The dot product of four bytes, or null.
    DotAttr getByteDot() const;
  }];
}

#endif
