// RUN: modelc-opt %s --graph-choose-types | FileCheck %s

#axes = #graph.axes<batch = [], rows = [], columns = [0], reduced = []>
!t = tensor<64xf32>

// A thread that stores one element would share its word. The model's output keeps its type.
// CHECK-LABEL: @halves
// CHECK: graph.dispatch{{.*}} vector = 4> storage [f16, f16]
// CHECK: graph.dispatch{{.*}} workgroup = 64> storage [f16, f32]
// CHECK: graph.dispatch{{.*}} vector = 4> {graph.half_storage}
func.func @halves() -> !t {
  %w = graph.constant {graph.half_storage} : !t {
    %bytes = graph.weight 0 : !t
    graph.yield %bytes : !t
  }
  %a = graph.dispatch(%w) axes #axes tiling <map, workgroup = 64, vector = 4> {graph.half_storage}
      : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  %b = graph.dispatch(%a) axes #axes tiling <map, workgroup = 64> {graph.half_storage} : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  %c = graph.dispatch(%b) axes #axes tiling <map, workgroup = 64, vector = 4> {graph.half_storage}
      : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %c : !t
}

// Signed bytes need no mark.
// CHECK-LABEL: @bytes
// CHECK: graph.dispatch{{.*}} storage [i32, si8]
// CHECK: graph.dispatch{{.*}} storage [si8, i32]
#id = affine_map<(i) -> (i)>
!i = tensor<64xi32>
func.func @bytes(%x: !i) -> !i {
  %a = graph.dispatch(%x) axes #axes tiling <map, workgroup = 64, vector = 4> : (!i) -> !i {
  ^bb0(%in: !i):
    %empty = graph.empty : !i
    %top = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
        ins(%in : !i) outs(%empty : !i) {
    ^bb0(%word: i32, %out: i32):
      %spare = arith.constant 24 : i32
      %byte = arith.shrsi %word, %spare : i32
      linalg.yield %byte : i32
    } -> !i
    graph.yield %top : !i
  }
  %b = graph.dispatch(%a) axes #axes tiling <map, workgroup = 64> : (!i) -> !i {
  ^bb0(%in: !i):
    graph.yield %in : !i
  }
  return %b : !i
}
