// RUN: modelc-opt %s --graph-match-attention | FileCheck %s
// RUN: modelc-opt %s --graph-match-attention --graph-form-dispatches --graph-tile-routines \
// RUN:   --graph-choose-tilings | FileCheck %s --check-prefix=FUSED

#id = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
#binary = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
#row = {indexing_maps = [#id, affine_map<(i, j) -> (i, 0)>],
        iterator_types = ["parallel", "reduction"]}
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<8x8xf32>
!r = tensor<8x1xf32>

// The factor of the queries moves to the scores, and nothing of the softmax is left.
// CHECK: %[[SCORES:.*]] = linalg.generic {{.*}} ins(%arg0, %arg1 :
// CHECK: %[[LOGITS:.*]] = linalg.generic {{.*}} ins(%[[SCORES]] :
// CHECK: arith.constant 2.5
// CHECK-NOT: math.exp
// CHECK: graph.attention %[[LOGITS]], %arg2 :

// FUSED: graph.dispatch({{.*}} tiling <attention,
// FUSED-NOT: graph.dispatch
// FUSED: return
func.func @spelled_out(%q: !t, %k: !t, %v: !t) -> !t {
  %e = graph.empty : !t
  %zero = graph.splat 0.0 : f32 -> !t
  %none = graph.splat 0.0 : f32 -> !r
  %lowest = graph.splat 0xFF800000 : f32 -> !r
  %scaled = linalg.generic #unary ins(%q : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %c = arith.constant 0.25 : f32
    %m = arith.mulf %a, %c : f32
    linalg.yield %m : f32
  } -> !t
  %scores = linalg.generic #product ins(%scaled, %k : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  %peak = linalg.generic #row ins(%scores : !t) outs(%lowest : !r) {
  ^bb0(%a: f32, %o: f32):
    %m = arith.maximumf %o, %a : f32
    linalg.yield %m : f32
  } -> !r
  %peaks = graph.view %peak <[8, 8] -> [d0, 0]> from !r to !t
  %shifted = linalg.generic #binary ins(%scores, %peaks : !t, !t) outs(%e : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %d = arith.subf %a, %b : f32
    linalg.yield %d : f32
  } -> !t
  %powers = linalg.generic #unary ins(%shifted : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %p = math.exp %a : f32
    linalg.yield %p : f32
  } -> !t
  %sum = linalg.generic #row ins(%powers : !t) outs(%none : !r) {
  ^bb0(%a: f32, %o: f32):
    %s = arith.addf %o, %a : f32
    linalg.yield %s : f32
  } -> !r
  %sums = graph.view %sum <[8, 8] -> [d0, 0]> from !r to !t
  %weights = linalg.generic #binary ins(%powers, %sums : !t, !t) outs(%e : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %d = arith.divf %a, %b : f32
    linalg.yield %d : f32
  } -> !t
  %y = linalg.generic #product ins(%weights, %v : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  return %y : !t
}

// With no softmax to fuse, the factor of a cache still moves, or the cache would be copied.
// CHECK-LABEL: @scaled_cache
// CHECK: %[[KEYS:.*]] = graph.view
// CHECK: %[[PRODUCT:.*]] = linalg.generic {{.*}} ins(%arg0, %[[KEYS]] :
// CHECK: linalg.generic {{.*}} ins(%[[PRODUCT]] :
// CHECK: arith.constant 2.5
func.func @scaled_cache(%q: !t, %new: !r, %at: tensor<8x1xi32>, %old: tensor<128xf32>) -> !t {
  %e = graph.empty : !t
  %zero = graph.splat 0.0 : f32 -> !t
  %cache = graph.scatter %new at %at into %old
      : (!r, tensor<8x1xi32>, tensor<128xf32>) -> tensor<128xf32>
  %k = graph.view %cache <[8, 8] -> [16*d0 + d1]> from tensor<128xf32> to !t
  %scaled = linalg.generic #unary ins(%k : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %c = arith.constant 0.25 : f32
    %m = arith.mulf %a, %c : f32
    linalg.yield %m : f32
  } -> !t
  %scores = linalg.generic #product ins(%q, %scaled : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  return %scores : !t
}
