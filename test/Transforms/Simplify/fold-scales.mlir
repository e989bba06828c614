// RUN: modelc-opt %s --graph-fold-scales | FileCheck %s

#id = affine_map<(i, j) -> (i, j)>
#binary = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<8x8xf32>

// CHECK-LABEL: @scale_of_columns
// CHECK: %[[W:.*]] = graph.weight 0
// CHECK: %[[SCALED:.*]] = linalg.generic {{.*}} ins(%[[W]], %
// CHECK: %[[PRODUCT:.*]] = linalg.generic {{.*}}"reduction"]} ins(%arg0, %[[SCALED]] :
// CHECK: return %[[PRODUCT]]
func.func @scale_of_columns(%x: !t) -> !t {
  %e = graph.empty : !t
  %w = graph.weight 0 : !t
  %s = graph.weight 1 : tensor<8xf32>
  %zero = graph.splat 0.0 : f32 -> !t
  %p = linalg.generic #product ins(%x, %w : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %v = arith.addf %o, %m : f32
    linalg.yield %v : f32
  } -> !t
  %scale = graph.view %s <[8, 8] -> [d1]> from tensor<8xf32> to !t
  %y = linalg.generic #binary ins(%p, %scale : !t, !t) outs(%e : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %v = arith.mulf %a, %b : f32
    linalg.yield %v : f32
  } -> !t
  return %y : !t
}

// The weight has no axis for the rows.
// CHECK-LABEL: @scale_of_rows
// CHECK: %[[W:.*]] = graph.weight 0
// CHECK: %[[PRODUCT:.*]] = linalg.generic {{.*}}"reduction"]} ins(%arg0, %[[W]] :
// CHECK: linalg.generic {{.*}} ins(%[[PRODUCT]], %
func.func @scale_of_rows(%x: !t) -> !t {
  %e = graph.empty : !t
  %w = graph.weight 0 : !t
  %s = graph.weight 1 : tensor<8xf32>
  %zero = graph.splat 0.0 : f32 -> !t
  %p = linalg.generic #product ins(%x, %w : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %v = arith.addf %o, %m : f32
    linalg.yield %v : f32
  } -> !t
  %scale = graph.view %s <[8, 8] -> [d0]> from tensor<8xf32> to !t
  %y = linalg.generic #binary ins(%p, %scale : !t, !t) outs(%e : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %v = arith.mulf %a, %b : f32
    linalg.yield %v : f32
  } -> !t
  return %y : !t
}
