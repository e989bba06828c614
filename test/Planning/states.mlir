// RUN: modelc-opt %s --plan-schedule --schedule-bind-operands | FileCheck %s

!t = tensor<64xf32>

kernel.func @k workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
}

// The next value has the state's bytes, so it waits for a reader of the old one. The dispatch that
// reads and writes them binds them once.
// CHECK: schedule.entry "main" attributes {{.*}}states = [{name = "h"}]
// CHECK: %[[STATE:.*]] = schedule.buffer state 0 size 256
// CHECK-NEXT: %[[H:.*]] = schedule.slice %[[STATE]]
// CHECK-NEXT: schedule.buffer input 0
// CHECK: schedule.buffer output 0
// CHECK-NOT: schedule.buffer
// CHECK: schedule.dispatch {{.*}} reads(%[[H]])
// CHECK-NEXT: schedule.barrier
// CHECK-NEXT: schedule.dispatch {{.*}} reads(%[[H]]) writes(%[[H]]) bindings(%{{[0-9]+}})
func.func @main(%h: !t {graph.state = {name = "h"}}, %x: !t) -> (!t {graph.next_state = 0}, !t) {
  %y = kernel.launch @k(%h) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  %next = kernel.launch @k(%h) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  return %next, %y : !t, !t
}
