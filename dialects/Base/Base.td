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

def Base_TargetAttr : Base_Attr<"Target", "target"> {
  let summary = "A family of tile tables, and what the device offers";
  let description = [{
    The module holds it as `base.target`. The defaults are what Vulkan 1.1
    guarantees. `subgroup_size` is zero where kernels may assume nothing about
    subgroups. With `device_addresses`, kernels reach memory through pointers
    and need no storage binding.

    `features` are the optional ones that a kernel may use, by the names that a
    profile gives them, such as "float16". A program requires only those that its
    kernels do use.

    `matrix` is the device's cooperative product of f16 operands into f32 sums, if
    it has one: its rows, columns and depth, and the most lanes in a subgroup.
  }];
  let parameters = (ins
    StringRefParameter<"", "\"portable\"">:$family,
    DefaultValuedParameter<"int64_t", "0">:$subgroup_size,
    DefaultValuedParameter<"int64_t", "128">:$workgroup_size,
    DefaultValuedParameter<"int64_t", "16384">:$shared_bytes,
    DefaultValuedParameter<"int64_t", "4">:$storage_buffers,
    DefaultValuedParameter<"int64_t", "134217728">:$binding_bytes,
    DefaultValuedParameter<"bool", "false">:$device_addresses,
    OptionalParameter<"::mlir::ArrayAttr">:$features,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$matrix);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    struct MatrixUnit {
      int64_t rows, columns, depth, lanes;
    };
    bool has(::llvm::StringRef feature) const;
    std::optional<MatrixUnit> getMatrixUnit() const;
  }];
}

#endif
