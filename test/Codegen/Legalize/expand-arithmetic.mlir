// RUN: modelc-opt %s --kernel-expand-arithmetic | FileCheck %s \
// RUN:   --implicit-check-not='math.{{(tanh|powf|sin|cos|log|erf|expm1|roundeven)}}' \
// RUN:   --implicit-check-not='arith.{{(maximumf|minimumf|remf|remsi|divsi)}}'

// CHECK-LABEL: @floats
// CHECK: math.exp
kernel.func @floats workgroup 64 {
^bb0(%i: i32):
  %x = arith.bitcast %i : i32 to f32
  %0 = math.tanh %x : f32
  %1 = math.powf %x, %0 : f32
  %2 = math.sin %x : f32
  %3 = math.cos %x : f32
  %4 = math.log %x : f32
  %5 = math.log1p %x : f32
  %6 = math.expm1 %x : f32
  %7 = math.erf %x : f32
  %8 = arith.maximumf %x, %0 : f32
  %9 = arith.minimumf %x, %0 : f32
  %10 = arith.remf %x, %0 : f32
  %11 = math.roundeven %x : f32
  %12 = math.powf %x, %0 {graph.exact} : f32
}

// CHECK-LABEL: @signs_are_applied_afterwards
// CHECK: arith.divui
// CHECK: arith.remui
// CHECK: arith.select
kernel.func @signs_are_applied_afterwards workgroup 64 {
^bb0(%i: i32, %j: i32):
  %0 = arith.divsi %i, %j : i32
  %1 = arith.remsi %i, %j : i32
}

// CHECK-LABEL: @long_division
// CHECK: scf.for
// CHECK-NOT: arith.divui {{.*}} : i64
kernel.func @long_division workgroup 64 {
^bb0(%i: i32, %j: i32):
  %a = arith.extsi %i : i32 to i64
  %b = arith.extsi %j : i32 to i64
  %0 = arith.divui %a, %b : i64
}

// CHECK-LABEL: @only_a_marked_division_is_corrected
// CHECK: arith.constant 2.500000e-01
// CHECK-NOT: arith.muli
// CHECK: %[[ROUGH:.*]] = arith.divf
// CHECK-NEXT: math.absf %[[ROUGH]]
// CHECK: arith.muli
kernel.func @only_a_marked_division_is_corrected workgroup 64 {
^bb0(%i: i32, %j: i32):
  %x = arith.bitcast %i : i32 to f32
  %y = arith.bitcast %j : i32 to f32
  %0 = arith.divf %x, %y : f32
  %1 = math.absf %0 : f32
  %2 = arith.divf %1, %y {graph.exact} : f32
}

// CHECK-LABEL: @a_power_of_two_divides_exactly
// CHECK: %[[EIGHTH:.*]] = arith.constant 1.250000e-01
// CHECK-NEXT: arith.mulf %{{.*}}, %[[EIGHTH]]
// CHECK-NOT: arith.divf
kernel.func @a_power_of_two_divides_exactly workgroup 64 {
^bb0(%i: i32):
  %x = arith.bitcast %i : i32 to f32
  %eight = arith.constant 8.0 : f32
  %0 = arith.divf %x, %eight {graph.exact} : f32
}
