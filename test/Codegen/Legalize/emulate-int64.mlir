// RUN: modelc-opt %s --kernel-emulate-int64 | FileCheck %s --implicit-check-not=i64

// CHECK-LABEL: @carry
// CHECK: arith.addui_extended
// CHECK: kernel.store
kernel.func @carry workgroup 64 {
^bb0(%out: !kernel.buffer<i32>, %i: i32, %j: i32):
  %a = arith.extui %i : i32 to i64
  %b = arith.extui %j : i32 to i64
  %sum = arith.addi %a, %b : i64
  %shift = arith.constant 32 : i64
  %high = arith.shrui %sum, %shift : i64
  %word = arith.trunci %high : i64 to i32
  kernel.store %word, %out[%i + 0] : i32 -> !kernel.buffer<i32>
}
