// RUN: modelc-opt %s --graph-update-states --verify-diagnostics | FileCheck %s

!t = tensor<8xf32>
!new = tensor<2xf32>
#h = {name = "h"}

// CHECK-LABEL: @own_elements
// CHECK-NEXT: %[[NEXT:.*]] = graph.dispatch(%arg0)
// CHECK: return %[[NEXT]]
func.func @own_elements(%h: !t {graph.state = #h}) -> (!t {graph.next_state = 0}) {
  %next = graph.dispatch(%h) : (!t) -> !t {
  ^bb0(%old: !t):
    %square = graph.reshape %old from !t to tensor<2x4xf32>
    %flat = graph.view %square <[8] -> [floordiv(d0, 4), mod(d0, 4)]> from tensor<2x4xf32> to !t
    graph.yield %flat : !t
  }
  return %next : !t
}

// CHECK-LABEL: @other_elements
// CHECK-NEXT: %[[COPY:.*]] = graph.dispatch(%arg0)
// CHECK: %[[NEXT:.*]] = graph.dispatch(%[[COPY]])
// CHECK: return %[[NEXT]]
func.func @other_elements(%h: !t {graph.state = #h}) -> (!t {graph.next_state = 0}) {
  // expected-remark @below {{state 'h' is copied in each run, because this node reads other}}
  %next = graph.dispatch(%h) : (!t) -> !t {
  ^bb0(%old: !t):
    %reversed = graph.view %old <[8] -> [7 - d0]> from !t to !t
    graph.yield %reversed : !t
  }
  return %next : !t
}

// CHECK-LABEL: @writer_waits_for_a_reader
// CHECK-NEXT: %[[Y:.*]] = graph.dispatch(%arg0)
// CHECK: %[[NEXT:.*]] = graph.dispatch(%arg1)
// CHECK: return %[[NEXT]], %[[Y]]
func.func @writer_waits_for_a_reader(%h: !t {graph.state = #h}, %x: !t)
    -> (!t {graph.next_state = 0}, !t) {
  %next = graph.dispatch(%x) : (!t) -> !t {
  ^bb0(%0: !t):
    graph.yield %0 : !t
  }
  %y = graph.dispatch(%h) : (!t) -> !t {
  ^bb0(%0: !t):
    graph.yield %0 : !t
  }
  return %next, %y : !t, !t
}

// CHECK-LABEL: @reader_of_old_and_new
// CHECK-NEXT: %[[COPY:.*]] = graph.dispatch(%arg0)
// CHECK: %[[NEXT:.*]] = graph.dispatch(%arg1)
// CHECK: graph.dispatch(%[[COPY]], %[[NEXT]])
func.func @reader_of_old_and_new(%h: !t {graph.state = #h}, %x: !t)
    -> (!t {graph.next_state = 0}, tensor<16xf32>) {
  %next = graph.dispatch(%x) : (!t) -> !t {
  ^bb0(%0: !t):
    graph.yield %0 : !t
  }
  // expected-remark @below {{needs the old value after the new one is computed}}
  %y = graph.dispatch(%h, %next) : (!t, !t) -> tensor<16xf32> {
  ^bb0(%0: !t, %1: !t):
    %both = graph.concat %0, %1 axis 0 : (!t, !t) -> tensor<16xf32>
    graph.yield %both : tensor<16xf32>
  }
  return %next, %y : !t, tensor<16xf32>
}

// CHECK-LABEL: @append_does_not_read_the_state
// CHECK-NEXT: graph.dispatch(%arg1) :
// CHECK: graph.scatter %{{[^ ]*}} at %{{[^ ]*}} :
func.func @append_does_not_read_the_state(%h: !t {graph.state = {name = "h", appends}}, %x: !new)
    -> (!t {graph.next_state = 0}) {
  %next = graph.dispatch(%h, %x) : (!t, !new) -> !t {
  ^bb0(%old: !t, %part: !new):
    %at = graph.index <[2] -> [d0 + past[0, 6]]> : tensor<2xi32>
    %all = graph.scatter %part at %at into %old : (!new, tensor<2xi32>, !t) -> !t
    graph.yield %all : !t
  }
  return %next : !t
}
