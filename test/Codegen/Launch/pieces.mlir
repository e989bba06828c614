// RUN: modelc-opt %s --graph-choose-tilings --generate-tiles | FileCheck %s

!t = tensor<8192x6144xf32>

// 192 MiB is copied in two pieces, each of which binds its own half.
// CHECK: %[[FIRST:.*]] = kernel.launch {{.*}} windows [0, {{[0-9]+}}, 0, {{[0-9]+}}]
// CHECK: kernel.launch {{.*}} after %[[FIRST]] {{.*}} windows [100663296, {{[0-9]+}}, 100663296,
// CHECK-NEXT: return
func.func @copy(%x: !t) -> !t {
  %y = graph.dispatch(%x) : (!t) -> !t {
  ^bb0(%in: !t):
    graph.yield %in : !t
  }
  return %y : !t
}
