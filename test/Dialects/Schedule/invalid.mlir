// RUN: modelc-opt %s --split-input-file --verify-diagnostics

schedule.entry "main" {
  %arena = schedule.buffer arena 0 size 512
  // expected-error @+1 {{must start at a multiple of 256}}
  %a = schedule.slice %arena[16, 64]
}

// -----

schedule.entry "main" {
  %arena = schedule.buffer arena 0 size 512
  // expected-error @+1 {{must be within its buffer}}
  %a = schedule.slice %arena[256, 512]
}

// -----

schedule.entry "main" {
  %in = schedule.buffer input 0 size 64
  %x = schedule.slice %in[0, 64]
  schedule.segment {
    // expected-error @+1 {{writes to a read-only buffer}}
    schedule.dispatch @k reads() writes(%x) workgroups <1> sizes <[]> cost <1>
  }
}

// -----

schedule.entry "main" {
  %arena = schedule.buffer arena 0 size 512
  %a = schedule.slice %arena[0, 64]
  %b = schedule.slice %arena[256, 64]
  schedule.segment {
    schedule.dispatch @k reads() writes(%a) workgroups <1> sizes <[]> cost <1>
    // expected-error @+1 {{reads bytes that are written in the same wave}}
    schedule.dispatch @k reads(%a) writes(%b) workgroups <1> sizes <[]> cost <1>
  }
}

// -----

schedule.entry "main" {
  %arena = schedule.buffer arena 0 size 512
  %a = schedule.slice %arena[0, 512]
  %b = schedule.slice %arena[256, 64]
  schedule.segment {
    schedule.dispatch @k reads() writes(%a) workgroups <1> sizes <[]> cost <1>
    // expected-error @+1 {{writes bytes that are in use in the same wave}}
    schedule.dispatch @k reads() writes(%b) workgroups <1> sizes <[]> cost <1>
  }
}

// -----

schedule.entry "main" {
  %arena = schedule.buffer arena 0 size 512
  %a = schedule.slice %arena[0, 512]
  %b = schedule.slice %arena[256, 64]
  schedule.segment {
    schedule.dispatch @k reads() writes(%a) workgroups <1> sizes <[]> cost <1>
    schedule.barrier
    schedule.dispatch @k reads() writes(%b) workgroups <1> sizes <[]> cost <1>
    schedule.barrier
    // expected-error @+1 {{reads a slice that was never written, or was overwritten}}
    schedule.dispatch @k reads(%a) writes() workgroups <1> sizes <[]> cost <1>
  }
}
