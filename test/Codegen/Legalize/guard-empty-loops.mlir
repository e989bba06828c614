// RUN: modelc-opt %s --kernel-guard-empty-loops | FileCheck %s

// The inner loop has no control flow of its own, and stays as it is.
// CHECK-LABEL: @nest
// CHECK:      %[[RUNS:.*]] = arith.cmpi slt, %[[ZERO:.*]], %arg1
// CHECK-NEXT: %[[SUM:.*]] = scf.if %[[RUNS]]
// CHECK-NEXT:   scf.for
// CHECK-NEXT:     scf.for
// CHECK:      } else {
// CHECK-NEXT:   scf.yield %[[ZERO]]
// CHECK:      kernel.store %[[SUM]]
kernel.func @nest workgroup 64 {
^bb0(%out: !kernel.buffer<i32>, %count: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %sum = scf.for %i = %zero to %count step %one iter_args(%outer = %zero) -> i32 : i32 {
    %part = scf.for %j = %zero to %count step %one iter_args(%inner = %outer) -> i32 : i32 {
      %next = arith.addi %inner, %j : i32
      scf.yield %next : i32
    }
    scf.yield %part : i32
  }
  kernel.store %sum, %out[%zero + 0] : i32 -> !kernel.buffer<i32>
}

// CHECK-LABEL: @conditional
// CHECK:      %[[RUNS:.*]] = arith.cmpi slt, %arg1, %arg2
// CHECK-NEXT: scf.if %[[RUNS]]
// CHECK-NEXT:   scf.while
kernel.func @conditional workgroup 64 {
^bb0(%out: !kernel.buffer<i32>, %first: i32, %end: i32):
  %last = scf.while (%i = %first) : (i32) -> i32 {
    %more = arith.cmpi slt, %i, %end : i32
    scf.condition(%more) %i : i32
  } do {
  ^bb0(%i: i32):
    %isFirst = arith.cmpi eq, %i, %first : i32
    scf.if %isFirst {
      kernel.store %i, %out[%i + 0] : i32 -> !kernel.buffer<i32>
    }
    %next = arith.addi %i, %i : i32
    scf.yield %next : i32
  }
}
