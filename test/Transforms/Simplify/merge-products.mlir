// RUN: modelc-opt %s --graph-merge-products | FileCheck %s

#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<8x8xf32>

// CHECK: %[[BOTH:.*]] = graph.concat {{.*}} axis 1 {{.*}} -> tensor<8x16xf32>
// CHECK: %[[MERGED:.*]] = linalg.generic {{.*}} ins(%arg0, %[[BOTH]] :
// CHECK: %[[FIRST:.*]] = graph.view %[[MERGED]] <[8, 8] -> [d0, d1]>
// CHECK: %[[SECOND:.*]] = graph.view %[[MERGED]] <[8, 8] -> [d0, d1 + 8]>
// CHECK: linalg.generic {{.*}} ins(%[[FIRST]], %[[SECOND]] :
func.func @siblings(%x: !t) -> !t {
  %zero = graph.splat 0.0 : f32 -> !t
  %u = graph.weight 0 : !t
  %p = linalg.generic #product ins(%x, %u : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  %w = graph.weight 1 : !t
  %q = linalg.generic #product ins(%x, %w : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  %y = linalg.generic #product ins(%p, %q : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  return %y : !t
}
