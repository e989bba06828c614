// RUN: modelc-opt %s --graph-choose-tilings --generate-tiles | FileCheck %s

!t = tensor<8192x6144xf32>

// 192 MiB is copied in two pieces, each of which binds its own half.
// CHECK-DAG: #[[LOW:.*]] = #base.shape<[0, 100665408, 0, 100665408]>
// CHECK-DAG: #[[HIGH:.*]] = #base.shape<[100663296, 100665408, 100663296, 100665408]>
// CHECK: %[[FIRST:.*]] = kernel.launch {{.*}} windows #[[LOW]]
// CHECK: kernel.launch {{.*}} after %[[FIRST]] {{.*}} windows #[[HIGH]]
// CHECK-NEXT: return
func.func @copy(%x: !t) -> !t {
  %y = graph.dispatch(%x) : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %y : !t
}
