// RUN: modelc-opt %s --graph-form-dispatches --graph-tile-routines | FileCheck %s

// CHECK-LABEL: @suppression
// CHECK: tiling <suppression, workgroup = 64
func.func @suppression(%keys: tensor<2x9xi32>, %edges: tensor<2x9x4xf32>, %threshold: tensor<f32>,
                       %limit: tensor<i32>) -> tensor<2x3xi32> {
  %y:2 = graph.suppress %keys, %edges, %threshold, %limit
      : (tensor<2x9xi32>, tensor<2x9x4xf32>, tensor<f32>, tensor<i32>)
      -> (tensor<2x3xi32>, tensor<2x9xi32>)
  return %y#0 : tensor<2x3xi32>
}
