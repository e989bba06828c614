// RUN: modelc-opt %s --graph-split-gathers | FileCheck %s

// A table of 154 MB is read in two halves, and the positions are still checked.
// CHECK-LABEL: @large
// CHECK: graph.gather {{.*}} checked
// CHECK: graph.view {{.*}} to tensor<25129x768xf32>
// CHECK: graph.view {{.*}} -> [d0 + 25129, d1]> {{.*}} to tensor<25128x768xf32>
// CHECK: arith.select
func.func @large(%table: tensor<50257x768xf32>, %ids: tensor<4x768xi32>) -> tensor<4x768xf32> {
  %y = graph.gather %table[%ids] <[4, 768, 50257] -> [d2, d1]> checked
      : (tensor<50257x768xf32>, tensor<4x768xi32>) -> tensor<4x768xf32>
  return %y : tensor<4x768xf32>
}

// CHECK-LABEL: @small
// CHECK-NEXT: graph.gather
// CHECK-NEXT: return
func.func @small(%table: tensor<100x768xf32>, %ids: tensor<4x768xi32>) -> tensor<4x768xf32> {
  %y = graph.gather %table[%ids] <[4, 768, 100] -> [d2, d1]> checked
      : (tensor<100x768xf32>, tensor<4x768xi32>) -> tensor<4x768xf32>
  return %y : tensor<4x768xf32>
}
