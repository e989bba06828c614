// RUN: modelc-opt %s --kernel-lower-tiles | FileCheck %s

// CHECK-LABEL: @outer_product
// CHECK-DAG: %[[A:.*]] = arith.constant 2.0
// CHECK-DAG: %[[B:.*]] = arith.constant 3.0
// CHECK-DAG: %[[C:.*]] = arith.constant 4.0
// CHECK-NEXT: math.fma %[[A]], %[[B]], %[[C]]
// CHECK-NEXT: math.fma %[[A]], %[[C]], %[[B]]
kernel.func @outer_product workgroup 64 {
  %a = arith.constant 2.0 : f32
  %b = arith.constant 3.0 : f32
  %c = arith.constant 4.0 : f32
  %t:2 = kernel.contract [%a] by [%b, %c] into [%c, %b] : f32, f32
}

// The second barrier keeps the next round from overwriting what a slower thread has yet to read.
// CHECK-LABEL: @through_memory
// CHECK: %[[SHARED:.*]] = kernel.shared 64
// CHECK: kernel.store %arg0, %[[SHARED]]
// CHECK-NEXT: kernel.barrier
// CHECK: %[[OTHER:.*]] = kernel.load %[[SHARED]]
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: arith.addi %arg0, %[[OTHER]]
kernel.func @through_memory workgroup 64 {
^bb0(%v: i32):
  %total = kernel.reduce %v over 2 : i32 {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    kernel.yield %sum : i32
  }
}

// CHECK-LABEL: @by_shuffles
// CHECK-NOT: kernel.shared
// CHECK: kernel.exchange %arg0, 2
// CHECK: kernel.exchange %{{.*}}, 1
kernel.func @by_shuffles workgroup 4 attributes {base.target = #base.target<subgroup_size = 4>} {
^bb0(%v: i32):
  %total = kernel.reduce %v over 4 : i32 {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    kernel.yield %sum : i32
  }
}

// The device decides how many subgroups there are.
// CHECK-LABEL: @by_subgroups
// CHECK: %[[PART:.*]] = kernel.subgroup_sum %arg0
// CHECK: kernel.elect
// CHECK: kernel.store %[[PART]]
// CHECK: kernel.barrier
// CHECK: %[[COUNT:.*]] = kernel.subgroup_count
// CHECK: scf.for {{.*}} to %[[COUNT]]
// CHECK: kernel.barrier
kernel.func @by_subgroups workgroup 64 attributes {
    base.target = #base.target<features = ["subgroup_basic", "subgroup_arithmetic"]>} {
^bb0(%v: i32):
  %total = kernel.reduce %v over 64 : i32 {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    kernel.yield %sum : i32
  }
}
