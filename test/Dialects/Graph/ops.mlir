// RUN: modelc-opt %s | modelc-opt | FileCheck %s

// CHECK-LABEL: @sources
func.func @sources() {
  // CHECK: graph.weight 3 : tensor<4x8xf32>
  %w = graph.weight 3 : tensor<4x8xf32>
  // CHECK: graph.splat 1 : i32 -> tensor<4xi32>
  %s = graph.splat 1 : i32 -> tensor<4xi32>
  // CHECK: graph.index <[4] -> [2*d0 + 1]> : tensor<4xi32>
  %i = graph.index <[4] -> [2*d0 + 1]> : tensor<4xi32>
  // CHECK: graph.check <n[1, 8] - 3> "too small"
  graph.check <n[1, 8] - 3> "too small"
  return
}

// CHECK-LABEL: @movement
func.func @movement(%x: tensor<8xf32>, %ids: tensor<5xi32>) {
  // CHECK: graph.view %arg0 <[8, 3] -> [d0 + d1 - 1]> pad 0.0{{.*}} to tensor<8x3xf32>
  %v = graph.view %x <[8, 3] -> [d0 + d1 - 1]> pad 0.0 : f32 from tensor<8xf32> to tensor<8x3xf32>
  // CHECK: graph.reshape %arg0 from tensor<8xf32> to tensor<2x4xf32>
  %r = graph.reshape %x from tensor<8xf32> to tensor<2x4xf32>
  // CHECK: graph.concat %arg0, %arg0 axis 0
  %c = graph.concat %x, %x axis 0 : (tensor<8xf32>, tensor<8xf32>) -> tensor<16xf32>
  // CHECK: graph.gather %arg0[%arg1] <[5, 8] -> [d1]> checked
  %g = graph.gather %x[%ids] <[5, 8] -> [d1]> checked
      : (tensor<8xf32>, tensor<5xi32>) -> tensor<5xf32>
  return
}

// CHECK-LABEL: @groups
func.func @groups() {
  // CHECK: %[[W:.*]] = graph.constant : tensor<4x8xf32> {
  %c = graph.constant : tensor<4x8xf32> {
    %w = graph.weight 0 : tensor<4x8xf32>
    graph.yield %w : tensor<4x8xf32>
  }
  // CHECK: graph.dispatch(%[[W]]) layout [1, 0]
  // CHECK-SAME: axes <batch = [], rows = [0], columns = [1], reduced = []>
  // CHECK-SAME: tiling <map, workgroup = 64, vector = 4>
  %d = graph.dispatch(%c) layout [1, 0] axes <batch = [], rows = [0], columns = [1], reduced = []>
      tiling <map, workgroup = 64, vector = 4> : (tensor<4x8xf32>) -> tensor<8x4xf32> {
  ^bb0(%in: tensor<4x8xf32>):
    graph.yield %in : tensor<4x8xf32>
  }
  return
}
