// RUN: modelc-opt %s --graph-choose-layouts | FileCheck %s

#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!w = tensor<16x8xf32>
!x = tensor<8x32xf32>
!t = tensor<16x32xf32>

// The weight's axis goes innermost, a copy follows it, and the output keeps its order.
// CHECK-LABEL: @channels_last
// CHECK: %[[PRODUCT:.*]] = graph.dispatch(%{{.*}}, %arg0) layout [1, 0] {{.*}} -> tensor<32x16xf32>
// CHECK: %[[COPY:.*]] = graph.dispatch(%[[PRODUCT]]) layout [1, 0]
// CHECK: graph.dispatch(%[[COPY]]) layout [0, 1]
// CHECK: graph.view %{{.*}} <[16, 32] -> [d1, d0]>
func.func @channels_last(%x: !x) -> !t {
  %w = graph.constant : !w {
    %bytes = graph.weight 0 : !w
    graph.yield %bytes : !w
  }
  %product = graph.dispatch(%w, %x) : (!w, !x) -> !t {
  ^bb0(%lhs: !w, %rhs: !x):
    %zero = graph.splat 0.0 : f32 -> !t
    %p = linalg.generic #product ins(%lhs, %rhs : !w, !x) outs(%zero : !t) {
    ^bb0(%a: f32, %b: f32, %o: f32):
      %m = arith.mulf %a, %b : f32
      %v = arith.addf %o, %m : f32
      linalg.yield %v : f32
    } -> !t
    graph.yield %p : !t
  }
  %copy = graph.dispatch(%product) : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  %y = graph.dispatch(%copy) layout [0, 1] : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %y : !t
}
