// RUN: modelc-opt %s --graph-form-dispatches | FileCheck %s
// RUN: modelc-opt %s --graph-form-dispatches=fuse=false | FileCheck %s --check-prefix=APART

#id = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
#binary = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
#rows = {indexing_maps = [#id, affine_map<(i, j) -> (i, 0)>],
         iterator_types = ["parallel", "reduction"]}
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<8x8xf32>
!r = tensor<8x1xf32>

// What comes before a product would be computed once for each column, so it is stored.
// CHECK-LABEL: @epilogue_joins_and_prologue_does_not
// CHECK: %[[FIRST:.*]] = graph.dispatch(%arg0)
// CHECK: math.absf
// CHECK: graph.dispatch(%[[FIRST]], %arg0)
// CHECK: arith.mulf
// CHECK-NOT: graph.dispatch
// CHECK: math.exp
// APART-LABEL: @epilogue_joins_and_prologue_does_not
// APART-COUNT-3: graph.dispatch
// APART-LABEL: @row_and_its_sum
func.func @epilogue_joins_and_prologue_does_not(%x: !t) -> !t {
  %e = graph.empty : !t
  %abs = linalg.generic #unary ins(%x : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.absf %a : f32
    linalg.yield %v : f32
  } -> !t
  %zero = graph.splat 0.0 : f32 -> !t
  %p = linalg.generic #product ins(%abs, %x : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %v = arith.addf %o, %m : f32
    linalg.yield %v : f32
  } -> !t
  %y = linalg.generic #unary ins(%p : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> !t
  return %y : !t
}

// CHECK-LABEL: @row_and_its_sum
// CHECK: graph.dispatch(%arg0)
// CHECK-NOT: graph.dispatch
func.func @row_and_its_sum(%x: !t) -> !t {
  %e = graph.empty : !t
  %exp = linalg.generic #unary ins(%x : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> !t
  %zero = graph.splat 0.0 : f32 -> !r
  %sum = linalg.generic #rows ins(%exp : !t) outs(%zero : !r) {
  ^bb0(%a: f32, %o: f32):
    %v = arith.addf %o, %a : f32
    linalg.yield %v : f32
  } -> !r
  %spread = graph.view %sum <[8, 8] -> [d0, 0]> from !r to !t
  %y = linalg.generic #binary ins(%exp, %spread : !t, !t) outs(%e : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %v = arith.divf %a, %b : f32
    linalg.yield %v : f32
  } -> !t
  return %y : !t
}

// CHECK-LABEL: @last_transpose_becomes_a_layout
// CHECK: graph.dispatch(%arg0) layout [1, 0]
// CHECK-NOT: graph.view
func.func @last_transpose_becomes_a_layout(%x: !t) -> !t {
  %e = graph.empty : !t
  %exp = linalg.generic #unary ins(%x : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> !t
  %y = graph.view %exp <[8, 8] -> [d1, d0]> from !t to !t
  return %y : !t
}
