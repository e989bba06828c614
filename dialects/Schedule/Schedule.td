#ifndef MODELC_SCHEDULE_TD
#define MODELC_SCHEDULE_TD

include "dialects/Base/Base.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Schedule_Dialect : Dialect {
  let name = "schedule";
  let cppNamespace = "::modelc::schedule";
  let summary = "What runs when, and on which bytes";
  let description = [{
    It mirrors the bundle's FlatBuffer, so writing a bundle decides nothing. It
    has no tensors and no arithmetic. Vulkan's validation cannot see two tensors
    that share bytes by mistake, so the verifier here looks for that.
  }];
  let dependentDialects = ["::modelc::base::BaseDialect"];
  let useDefaultTypePrinterParser = 1;
}

class Schedule_Type<string name, string keyword, string text> : TypeDef<Schedule_Dialect, name> {
  let mnemonic = keyword;
  let summary = text;
}

def Schedule_BufferType : Schedule_Type<"Buffer", "buffer", "A Vulkan buffer">;
def Schedule_SliceType : Schedule_Type<"Slice", "slice", "A range of a buffer">;

def Schedule_BufferKind : I32EnumAttr<"BufferKind", "who fills a buffer", [
    I32EnumAttrCase<"Arena", 0, "arena">,
    I32EnumAttrCase<"Constant", 1, "constant">,
    I32EnumAttrCase<"Input", 2, "input">,
    I32EnumAttrCase<"Output", 3, "output">,
    I32EnumAttrCase<"Status", 4, "status">,
    I32EnumAttrCase<"State", 5, "state">]> {
  let cppNamespace = "::modelc::schedule";
}

class Schedule_Op<string mnemonic, list<Trait> traits = []>
    : Op<Schedule_Dialect, mnemonic, traits>;

def Schedule_EntryOp : Schedule_Op<"entry", [IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "A model: its buffers, their contents, and the steps of a run";
  let description = [{
    ```mlir
    schedule.entry "main" {
      %in = schedule.buffer input 0 size 64
      %out = schedule.buffer output 0 size 64
      %x = schedule.slice %in[0, 64]
      %y = schedule.slice %out[0, 64]
      schedule.segment {
        schedule.dispatch @relu reads(%x) writes(%y) workgroups <1> sizes <[]> cost <16>
      }
    }
    ```

    `inputs`, `outputs` and `states` describe the ports. `checks` are triples of a
    slack, a node and a message, and `failures` are pairs of a node and a message.
  }];
  let arguments = (ins StrAttr:$name, DefaultValuedAttr<ArrayAttr, "{}">:$inputs,
                       DefaultValuedAttr<ArrayAttr, "{}">:$outputs,
                       DefaultValuedAttr<ArrayAttr, "{}">:$states,
                       DefaultValuedAttr<ArrayAttr, "{}">:$checks,
                       DefaultValuedAttr<ArrayAttr, "{}">:$failures);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "$name attr-dict-with-keyword $steps";
  let hasRegionVerifier = 1;
}

def Schedule_BufferOp : Schedule_Op<"buffer", [HasParent<"EntryOp">]> {
  let summary = "A buffer. `number` tells which input, output or state it is";
  let description = [{
    `size` is for the upper bounds. `now` is that of a port or a state in a
    session that grows. An arena ends with its slices.
  }];
  let arguments = (ins Schedule_BufferKind:$kind, I64Attr:$number, I64Attr:$size,
                       OptionalAttr<Base_SizeAttr>:$now);
  let results = (outs Schedule_BufferType:$result);
  let assemblyFormat = "$kind $number `size` $size (`now` $now^)? attr-dict";
}

def Schedule_SliceOp : Schedule_Op<"slice", [HasParent<"EntryOp">]> {
  let summary = "The bytes of one tensor, or of one binding";
  let description = [{
    The numbers are for the upper bounds. In a session that grows, a tensor takes
    `now` bytes, a formula of the symbols' rooms, and starts where the highest of
    the slices that it lies `above` ends.
  }];
  let arguments = (ins Schedule_BufferType:$buffer, I64Attr:$offset, I64Attr:$size,
                       OptionalAttr<Base_SizeAttr>:$now, Variadic<Schedule_SliceType>:$above);
  let builders = [OpBuilder<(ins "::mlir::Value":$buffer, "uint64_t":$offset, "uint64_t":$size), [{
    build($_builder, $_state, buffer, offset, size, ::modelc::base::SizeAttr(), ::mlir::ValueRange());
  }]>];
  let results = (outs Schedule_SliceType:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `,` $size `]` (`now` $now^)? (`above` `(` $above^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    BufferOp getBufferOp() { return getBuffer().getDefiningOp<BufferOp>(); }
    uint64_t getEnd() { return getOffset() + getSize(); }
    bool overlaps(SliceOp other);
  }];
}

def Schedule_UploadOp : Schedule_Op<"upload", [IsolatedFromAbove, SingleBlock,
                                               HasParent<"EntryOp">]> {
  let summary = "Fills slices of constant buffers from a recipe, when the model loads";
  let description = [{
    With `packing`, the recipe gives only the source, and the device makes
    `packed_size` bytes as the bundle's packing module makes its output of that number.
  }];
  let arguments = (ins Variadic<Schedule_SliceType>:$targets, OptionalAttr<I64Attr>:$packing,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$packed_size);
  let regions = (region SizedRegion<1>:$recipe);
  let assemblyFormat = "$targets attr-dict-with-keyword $recipe";
}

def Schedule_SegmentOp : Schedule_Op<"segment", [SingleBlock, NoTerminator]> {
  let summary = "Dispatches and barriers that make one recording";
  let regions = (region SizedRegion<1>:$commands);
  let assemblyFormat = "attr-dict-with-keyword $commands";
}

def Schedule_ReadOp : Schedule_Op<"read"> {
  let summary = "Waits for the device, and sets a symbol to the first word of a slice";
  let description = [{
    With `deferred` nothing waits: the symbol is set when the run is over. With
    `for_room` as well, only a session that grows reads here, and waits. If the
    symbol sizes memory, `live` are the slices that must survive its growth.
  }];
  let arguments = (ins Schedule_SliceType:$slice, Base_SizeAttr:$symbol, UnitAttr:$deferred,
                       UnitAttr:$for_room, Variadic<Schedule_SliceType>:$live);
  let assemblyFormat = [{
    $slice `as` $symbol (`deferred` $deferred^)? (`live` `(` $live^ `)`)? attr-dict
  }];
}

def Schedule_IfOp : Schedule_Op<"if", [SingleBlock, NoTerminator]> {
  let summary = "Takes the first steps if a size is not zero, and else the second";
  let arguments = (ins Base_SizeAttr:$condition);
  let regions = (region SizedRegion<1>:$then_steps, SizedRegion<1>:$else_steps);
  let assemblyFormat = "$condition attr-dict-with-keyword $then_steps `else` $else_steps";
}

def Schedule_LoopOp : Schedule_Op<"loop", [SingleBlock, NoTerminator]> {
  let summary = "Takes its steps `trips` times or, with `while`, as long as that size is not zero";
  let arguments = (ins Base_SizeAttr:$trips, UnitAttr:$conditional);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "(`while` $conditional^)? $trips attr-dict-with-keyword $steps";
}

def Schedule_DispatchOp : Schedule_Op<"dispatch", [AttrSizedOperandSegments,
                                                   HasParent<"SegmentOp">]> {
  let summary = "Runs a kernel whose buffers are `reads`, then `writes`";
  let description = [{
    `bindings` are the ranges that are bound. Each operand lies within the one
    that the kernel names for it. With `windows`, pairs of a byte offset and a
    size, the kernel sees only that part of each of the first operands.
    `indirect` is as for `kernel.launch`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Schedule_SliceType>:$reads,
                       Variadic<Schedule_SliceType>:$writes,
                       Variadic<Schedule_SliceType>:$bindings, Base_SizeAttr:$workgroups,
                       Base_ShapeAttr:$sizes, Base_SizeAttr:$cost,
                       DefaultValuedAttr<DictionaryAttr, "{}">:$report,
                       OptionalAttr<Base_ShapeAttr>:$windows,
                       OptionalAttr<DenseI64ArrayAttr>:$indirect);
  let assemblyFormat = [{
    $kernel `reads` `(` $reads `)` `writes` `(` $writes `)` (`bindings` `(` $bindings^ `)`)?
    `workgroups` $workgroups `sizes` $sizes `cost` $cost attr-dict
  }];
  let extraClassDeclaration = [{
    /// In the order of the kernel's buffers.
    ::llvm::SmallVector<SliceOp, 4> getSlices();
    /// The offset and the size of an operand's window, if it has one.
    std::optional<std::pair<Size, int64_t>> getWindow(size_t operand);
    /// Where the bytes that the kernel sees of an operand start and end in their buffer, at the
    /// upper bounds.
    std::pair<uint64_t, uint64_t> getRange(size_t operand);
  }];
}

def Schedule_BarrierOp : Schedule_Op<"barrier", [HasParent<"SegmentOp">]> {
  let summary = "Ends a wave: later dispatches see all that earlier ones wrote";
  let assemblyFormat = "attr-dict";
}

#endif
