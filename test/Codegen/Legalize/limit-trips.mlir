// RUN: modelc-opt %s --kernel-limit-trips | FileCheck %s

#lavapipe = #base.target<quirks = [loop_limit]>

// CHECK-LABEL: @fits
// CHECK-NOT: scf.if
// CHECK: max_trips = 65000
kernel.func @fits workgroup 1 attributes {base.target = #lavapipe} {
^bb0(%out: !kernel.buffer<i32>, %count: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %count step %one : i32 {
    kernel.store %i, %out[%i + 0] : i32 -> !kernel.buffer<i32>
  } {max_trips = 65000}
}

// The count may be odd, so the second iteration is guarded.
// CHECK-LABEL: @long
// CHECK: scf.for %[[I:.*]] = %{{.*}} to %[[COUNT:.*]] step
// CHECK: kernel.store %[[I]]
// CHECK: %[[NEXT:.*]] = arith.addi %[[I]]
// CHECK: %[[REACHED:.*]] = arith.cmpi slt, %[[NEXT]], %[[COUNT]]
// CHECK: scf.if %[[REACHED]]
// CHECK: kernel.store %[[NEXT]]
// CHECK: max_trips = 50000
kernel.func @long workgroup 1 attributes {base.target = #lavapipe} {
^bb0(%out: !kernel.buffer<i32>, %count: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %count step %one : i32 {
    kernel.store %i, %out[%i + 0] : i32 -> !kernel.buffer<i32>
  } {max_trips = 100000}
}

// CHECK-LABEL: @nested
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK-COUNT-4: kernel.store
// CHECK: max_trips = 30000
kernel.func @nested workgroup 1 attributes {base.target = #lavapipe} {
^bb0(%out: !kernel.buffer<i32>, %count: i32, %few: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %count step %one : i32 {
    scf.for %j = %zero to %few step %one : i32 {
      kernel.store %j, %out[%i + 0] : i32 -> !kernel.buffer<i32>
    } {max_trips = 4}
  } {max_trips = 30000}
}

// CHECK-LABEL: @on_a_gpu {{.*}}long_loops
// CHECK: scf.for
// CHECK-NEXT: kernel.store
// CHECK-NEXT: }
kernel.func @on_a_gpu workgroup 1 attributes {base.target = #base.target<family = "amd">} {
^bb0(%out: !kernel.buffer<i32>, %count: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %count step %one : i32 {
    kernel.store %i, %out[%i + 0] : i32 -> !kernel.buffer<i32>
  } {max_trips = 100000}
}
