// RUN: modelc-opt %s | modelc-opt | FileCheck %s

// CHECK-LABEL: schedule.entry "main"
schedule.entry "main" {
  // CHECK: %[[WEIGHTS:.*]] = schedule.buffer constant 0 size 64
  %weights = schedule.buffer constant 0 size 64
  %arena = schedule.buffer arena 0 size 512
  // CHECK: %[[W:.*]] = schedule.slice %[[WEIGHTS]][0, 64]
  %w = schedule.slice %weights[0, 64]
  %a = schedule.slice %arena[0, 64]
  %b = schedule.slice %arena[256, 64]
  // CHECK: schedule.upload %[[W]] {
  schedule.upload %w {
    %v = graph.weight 0 : tensor<16xf32>
    graph.yield %v : tensor<16xf32>
  }
  // CHECK: schedule.segment {
  // CHECK-NEXT: schedule.dispatch @k reads(%[[W]]) writes(%[[A:.*]]) workgroups <n[1, 8]>
  // CHECK-NEXT: schedule.barrier
  // CHECK-NEXT: schedule.dispatch @k reads(%[[A]]) writes(%[[B:.*]]) bindings(%[[A]], %[[B]])
  schedule.segment {
    schedule.dispatch @k reads(%w) writes(%a) workgroups <n[1, 8]> sizes <[]> cost <16>
    schedule.barrier
    schedule.dispatch @k reads(%a) writes(%b) bindings(%a, %b) workgroups <1> sizes <[]> cost <16>
  }
}
