// RUN: modelc-opt %s --graph-choose-tilings | FileCheck %s

#id = affine_map<(i, j) -> (i, j)>
#rows = {indexing_maps = [#id, affine_map<(i, j) -> (i, 0)>],
         iterator_types = ["parallel", "reduction"]}
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<256x256xf32>
!r = tensor<256x1xf32>

// CHECK-LABEL: @product
// CHECK: rows = [0], columns = [1], reduced = [2]> tiling <contraction, {{.*}}vector = 4
func.func @product(%x: !t) -> !t {
  %y = graph.dispatch(%x, %x) : (!t, !t) -> !t {
  ^bb0(%lhs: !t, %rhs: !t):
    %zero = graph.splat 0.0 : f32 -> !t
    %p = linalg.generic #product ins(%lhs, %rhs : !t, !t) outs(%zero : !t) {
    ^bb0(%a: f32, %b: f32, %o: f32):
      %m = arith.mulf %a, %b : f32
      %v = arith.addf %o, %m : f32
      linalg.yield %v : f32
    } -> !t
    graph.yield %p : !t
  }
  return %y : !t
}

// CHECK-LABEL: @long_rows_are_shared
// CHECK: reduced = [1]> tiling <row, {{.*}}split_rows = true
func.func @long_rows_are_shared(%x: !t) -> !r {
  %y = graph.dispatch(%x) : (!t) -> !r {
  ^bb0(%in: !t):
    %zero = graph.splat 0.0 : f32 -> !r
    %sum = linalg.generic #rows ins(%in : !t) outs(%zero : !r) {
    ^bb0(%a: f32, %o: f32):
      %v = arith.addf %o, %a : f32
      linalg.yield %v : f32
    } -> !r
    graph.yield %sum : !r
  }
  return %y : !r
}

// CHECK-LABEL: @odd_columns_get_no_vectors
// CHECK: tiling <map,
// CHECK-NOT: vector
// CHECK: return
func.func @odd_columns_get_no_vectors(%x: tensor<1001xf32>) -> tensor<1001xf32> {
  %y = graph.dispatch(%x) : (tensor<1001xf32>) -> tensor<1001xf32> {
  ^bb0(%in: tensor<1001xf32>):
    graph.yield %in : tensor<1001xf32>
  }
  return %y : tensor<1001xf32>
}

// CHECK-LABEL: @a_cpu_workgroup_is_one_subgroup
// CHECK: tiling <map, workgroup = 8, lanes = 8, {{.*}}simd = true
func.func @a_cpu_workgroup_is_one_subgroup(%x: !t) -> !t
    attributes {base.target = #base.target<family = "cpu", subgroup_widths = [8], quirks = [simd]>} {
  %y = graph.dispatch(%x) : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %y : !t
}
