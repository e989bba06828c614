// RUN: modelc-opt %s --split-input-file --generate-tiles | FileCheck %s --check-prefix=TILE
// RUN: modelc-opt %s --split-input-file --generate-tiles --lower-tiles --mlir-print-local-scope \
// RUN:   | FileCheck %s

// Equal dispatches share a kernel. It reads its size at run time, and guards its store.
// TILE-LABEL: tile.func @map_0 tiles <n[1, 999]> workgroup 64 team 1 parts 1 storage [f32, f32]
// TILE: %[[VALUE:.*]] = tile.read
// TILE-NEXT: tile.write %[[VALUE]] to 0
// TILE-NOT: tile.func
// TILE-COUNT-2: kernel.launch @map_0
// CHECK-LABEL: kernel.func @map_0 workgroup 64
// CHECK-NEXT: !kernel.buffer<f32>, %{{.*}}: !kernel.buffer<f32>, %{{.*}}: i32
// CHECK: kernel.load
// CHECK: scf.if
// CHECK-NEXT: kernel.store
// CHECK-NOT: kernel.func
// CHECK-COUNT-2: kernel.launch @map_0(%{{.*}}) workgroups <floordiv(n[1, 999] + 63, 64)>
!t = tensor<?xf32, #base.shape<[n[1, 999]]>>
func.func @map(%x: !t) -> !t {
  %a = graph.dispatch(%x) axes <batch = [], rows = [], columns = [0], reduced = []>
      tiling <map, workgroup = 64> : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  %b = graph.dispatch(%a) axes <batch = [], rows = [], columns = [0], reduced = []>
      tiling <map, workgroup = 64> : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %b : !t
}

// -----

// Each step loads two rows and two columns for a tile of four accumulators.
// TILE-LABEL: tile.func @contraction_0
// TILE: tile.loop () <[] -> [16]>
// TILE: %[[A:.*]] = tile.read {{.*}} -> !tile.tile<2x1xf32,
// TILE: %[[B:.*]] = tile.read {{.*}} -> !tile.tile<1x2xf32,
// TILE: tile.dot %[[A]], %[[B]]
// CHECK-LABEL: kernel.func @contraction_0
// CHECK: scf.for
// CHECK-COUNT-4: kernel.load
// CHECK-COUNT-4: math.fma
// CHECK-COUNT-4: kernel.store
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<16x16xf32>
func.func @product(%x: !t) -> !t {
  %y = graph.dispatch(%x, %x) axes <batch = [], rows = [0], columns = [1], reduced = [2]>
      tiling <contraction, workgroup = 64, rows = 2, columns = 2> : (!t, !t) -> !t {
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

// -----

// Each lane sums its share of the row, and then the lanes add theirs.
// TILE-LABEL: tile.func @row_0
// TILE: %[[PARTS:.*]] = tile.loop
// TILE: %[[SUM:.*]] = tile.reduce %[[PARTS]] axis 1 : (!tile.tile<1x16xf32, {{.*}} -> !tile.tile<1x1xf32,
// TILE: tile.read {{.*}} = (%[[SUM]]
// TILE-NEXT: tile.write
// CHECK-LABEL: kernel.func @row_0
#id = affine_map<(i, j) -> (i, j)>
#rows = {indexing_maps = [#id, affine_map<(i, j) -> (i, 0)>],
         iterator_types = ["parallel", "reduction"]}
!t = tensor<4x256xf32>
!r = tensor<4x1xf32>
func.func @rows(%x: !t) -> !r {
  %y = graph.dispatch(%x) axes <batch = [], rows = [0], columns = [], reduced = [1]>
      tiling <row, workgroup = 64, lanes = 16, split_rows = true> : (!t) -> !r {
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

// -----

// The numerator passes 2^31, so it is divided in 64 bits. The cost counts what erf becomes.
// CHECK-LABEL: kernel.func @map_0
// CHECK: arith.divui {{.*}} : i64
// CHECK: arith.trunci
// CHECK: kernel.launch {{.*}} cost <{{[3-9][0-9]}}00>
#same = affine_map<(i) -> (i)>
func.func @wide_index(%x: tensor<1000xf32>) -> tensor<100xf32> {
  %y = graph.dispatch(%x) axes <batch = [], rows = [], columns = [0], reduced = []>
      tiling <map, workgroup = 64> : (tensor<1000xf32>) -> tensor<100xf32> {
  ^bb0(%in: tensor<1000xf32>):
    %v = graph.view %in <[100] -> [floordiv(100000007*d0, 10000001)]>
        from tensor<1000xf32> to tensor<100xf32>
    %empty = graph.empty : tensor<100xf32>
    %e = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
        ins(%v : tensor<100xf32>) outs(%empty : tensor<100xf32>) {
    ^bb0(%a: f32, %out: f32):
      %b = math.erf %a : f32
      linalg.yield %b : f32
    } -> tensor<100xf32>
    graph.yield %e : tensor<100xf32>
  }
  return %y : tensor<100xf32>
}

// -----

// Each variant has workgroups only at its own sizes.
// TILE-LABEL: func.func @variants
// TILE: %[[ONE:.*]] = kernel.launch @map_0(%arg0) workgroups
// TILE-NEXT: %[[FEW:.*]] = kernel.launch @map_1(%arg0) after %[[ONE]]
// TILE-NEXT: kernel.launch @map_2(%arg0) after %[[FEW]]
!t = tensor<?x64xf32, #base.shape<[n[1, 999], 64]>>
func.func @variants(%x: !t) -> !t {
  %y = graph.dispatch(%x) axes <batch = [], rows = [0], columns = [1], reduced = []>
      tiling <map, workgroup = 128, vector = 4>
      variants [#graph.variant<[0] up_to 1 tiling <map, workgroup = 32>>,
                #graph.variant<[0] up_to 8 tiling <map, workgroup = 64>>] : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %y : !t
}

// -----

// One kernel stores both results, each in its own layout and type.
// TILE-LABEL: tile.func @map_0 {{.*}} storage [f32, f32, f16]
// TILE: tile.write {{.*}} to 0 {{.*}} -> [8*d1 + d2]>
// TILE-NEXT: tile.write {{.*}} to 1 {{.*}} -> [d1 + 4*d2]>
// TILE: kernel.launch {{.*}} -> (tensor<4x8xf32>, tensor<8x4xf16>)
!t = tensor<4x8xf32>
module attributes {base.target = #base.target<features = [float16, storage16]>} {
  func.func @two_results(%x: !t) -> !t {
    %y:2 = graph.dispatch(%x) layout [0, 1, 1, 0]
        axes <batch = [], rows = [0], columns = [1], reduced = []> tiling <map, workgroup = 64>
        storage [f32, f32, f16] : (!t) -> (!t, tensor<8x4xf32>) {
    ^bb0(%in: !t):
      graph.yield %in, %in : !t, !t
    }
    return %y#0 : !t
  }
}
