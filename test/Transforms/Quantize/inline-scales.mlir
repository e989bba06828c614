// RUN: modelc-opt %s --graph-inline-scales | FileCheck %s

#line = affine_map<(i) -> (i)>
#id = affine_map<(i, j) -> (i, j)>
!v = tensor<8xf32>
!t = tensor<4x8xf32>

// CHECK-LABEL: @factors_are_broadcast
// CHECK-DAG: %[[A:.*]] = graph.view %arg1 <[4, 8] -> [d1]>
// CHECK-DAG: %[[B:.*]] = graph.view %arg2 <[4, 8] -> [d1]>
// CHECK: linalg.generic {{.*}} ins(%[[A]], %[[B]] :
func.func @factors_are_broadcast(%sums: tensor<4x8xi32>, %a: !v, %b: !v) -> !t {
  %small = graph.empty : !v
  %scale = linalg.generic {indexing_maps = [#line, #line, #line], iterator_types = ["parallel"]}
      ins(%a, %b : !v, !v) outs(%small : !v) {
  ^bb0(%x: f32, %y: f32, %o: f32):
    %p = arith.mulf %x, %y : f32
    linalg.yield %p : f32
  } -> !v
  %spread = graph.view %scale <[4, 8] -> [d1]> from !v to !t
  %e = graph.empty : !t
  %real = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<4x8xi32>) outs(%e : !t) {
  ^bb0(%x: i32, %o: f32):
    %f = arith.sitofp %x : i32 to f32
    linalg.yield %f : f32
  } -> !t
  %y = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%real, %spread : !t, !t) outs(%e : !t) {
  ^bb0(%x: f32, %s: f32, %o: f32):
    %p = arith.mulf %x, %s : f32
    linalg.yield %p : f32
  } -> !t
  return %y : !t
}
