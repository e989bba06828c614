// RUN: modelc-opt %s --graph-form-dispatches --graph-tile-routines | FileCheck %s

// The block divides the keys, and a width above 128 goes in equal parts.
// CHECK-LABEL: @attention
// CHECK: batch = [0], rows = [2], columns = [1]
// CHECK-SAME: tiling <attention, queries = 64, width = 96, keys = 10>
func.func @attention(%x: tensor<2x99x50xf32>, %v: tensor<2x50x192xf32>) -> tensor<2x99x192xf32> {
  %y = graph.attention %x, %v : (tensor<2x99x50xf32>, tensor<2x50x192xf32>) -> tensor<2x99x192xf32>
  return %y : tensor<2x99x192xf32>
}

// CHECK-LABEL: @suppression
// CHECK: tiling <suppression, workgroup = 64
func.func @suppression(%keys: tensor<2x9xi32>, %edges: tensor<2x9x4xf32>, %threshold: tensor<f32>,
                       %limit: tensor<i32>) -> tensor<2x3xi32> {
  %y:2 = graph.suppress %keys, %edges, %threshold, %limit
      : (tensor<2x9xi32>, tensor<2x9x4xf32>, tensor<f32>, tensor<i32>)
      -> (tensor<2x3xi32>, tensor<2x9xi32>)
  return %y#0 : tensor<2x3xi32>
}
