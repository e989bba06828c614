// RUN: modelc-opt %s --graph-fold-constants | FileCheck %s

#id = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
!t = tensor<4x8xf32>

// CHECK-LABEL: @arithmetic_on_weights
// CHECK-NEXT: %[[RECIPE:.*]] = graph.constant
// CHECK: graph.weight 0
// CHECK: math.absf
// CHECK: graph.yield
// CHECK: return %[[RECIPE]]
func.func @arithmetic_on_weights() -> !t {
  %w = graph.weight 0 : !t
  %e = graph.empty : !t
  %y = linalg.generic #unary ins(%w : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.absf %a : f32
    linalg.yield %v : f32
  } -> !t
  return %y : !t
}

// CHECK-LABEL: @broadcast_stays_a_view
// CHECK-NEXT: %[[RECIPE:.*]] = graph.constant : tensor<8xf32>
// CHECK: graph.view %[[RECIPE]]
func.func @broadcast_stays_a_view() -> !t {
  %w = graph.weight 0 : tensor<8xf32>
  %y = graph.view %w <[4, 8] -> [d1]> from tensor<8xf32> to !t
  return %y : !t
}
